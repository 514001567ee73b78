"""What a user can ask for. The command line, the Python API and the metric modules all come through here."""
