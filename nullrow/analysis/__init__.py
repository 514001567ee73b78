"""Turns labels and scores into results: populations, estimates, differences, verdicts and findings.

A part is a set of items that are ranked against each other, such as one assay. A report's `unit` names a part, a
subgroup, or a mean over parts. What the bootstrap draws is always called a resampling unit.
"""
