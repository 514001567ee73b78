"""What is needed only for files that an earlier release stored."""
