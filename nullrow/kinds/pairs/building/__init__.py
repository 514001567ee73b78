"""This package helps the builders of tasks to turn genome annotations and screens into labelled pairs."""
