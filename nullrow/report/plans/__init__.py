"""This package reads and checks plans. A plan lists the checks that a user declares before a run."""
