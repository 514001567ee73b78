"""Sequences, variants, similarity, splits and genomes."""
