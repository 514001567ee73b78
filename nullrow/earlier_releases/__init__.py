"""Holds the code that is needed only for files that an earlier release stored."""
