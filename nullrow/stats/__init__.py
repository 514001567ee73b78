"""Computes metrics, intervals and placebo tests from plain arrays.

This package knows nothing of tasks or models, and trusts its callers to have validated their input.
"""
