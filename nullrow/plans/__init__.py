"""Plans: checks that are declared before a run, and judged by its report."""
