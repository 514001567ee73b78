"""The types that the whole package shares, and the form in which they are stored."""
