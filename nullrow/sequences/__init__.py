"""Sequences, their variants and their likeness. No labels here."""
