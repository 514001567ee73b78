"""This package stores results, and computes leaderboards from the scores of their single items."""
