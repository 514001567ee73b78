"""Stored results, and the leaderboards that are computed from their items."""
