"""Reads a genome's annotation and translates its genes."""
