"""Arrays in, numbers out. Imports nothing else of nullrow, and trusts its callers to have validated."""
