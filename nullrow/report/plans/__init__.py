"""Plans: checks that a user declares before a run."""
