"""Works with sequences, variants and genomes, measures their similarity, and splits them for training."""
