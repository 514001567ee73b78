"""Turns annotations and screens into labelled pairs, for the builders."""
