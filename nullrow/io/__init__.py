"""This package reads and writes files, and talks to the Hugging Face Hub."""
