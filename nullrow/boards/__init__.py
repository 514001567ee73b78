"""Leaderboards: stored results, and the tables that are computed from their items."""
