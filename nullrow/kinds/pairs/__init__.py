"""Tasks whose items are pairs of genes, or of an enhancer and a gene."""
