"""Prepares and uploads repos."""
