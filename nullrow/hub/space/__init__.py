"""The work behind the Gradio Space: its checks, its queue and its workers."""
