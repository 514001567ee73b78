"""Scorers without the information that a model claims to have."""
