"""What users bring in place of a model: tables of scores, and embeddings."""
