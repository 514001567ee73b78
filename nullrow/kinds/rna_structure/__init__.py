"""Tasks that ask whether a model knows which bases of an RNA pair."""
