"""What nullrow puts on the Hugging Face Hub."""
