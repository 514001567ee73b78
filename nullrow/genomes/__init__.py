"""Genes, pairs of genes and their labels, from the files that genome projects publish."""
