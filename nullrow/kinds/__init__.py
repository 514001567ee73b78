"""Each kind of task, with all that is particular to it."""
