"""What a user can ask for, from the command line or from Python."""
