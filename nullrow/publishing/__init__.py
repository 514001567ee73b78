"""Repos for the Hub: each is laid out in a folder first, and only then compared and uploaded."""
