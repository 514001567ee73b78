"""The ways to get scores from a model, one in each file. `--strategy` chooses among them."""
