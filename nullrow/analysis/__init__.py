"""From labels and scores to results: populations, estimates, differences, verdicts and findings."""
