"""Families of aligned proteins: their conserved columns, and designs that should keep them."""
