"""RNA secondary structure: its notations, and whether embeddings encode it."""
