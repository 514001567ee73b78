"""Language models from `transformers`. Only this package imports torch, and only when a model is used."""
