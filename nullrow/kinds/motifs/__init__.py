"""Tasks that ask a model for the conserved residues of a protein family."""
