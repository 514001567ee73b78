import nullrow.modules


class MotifRecovery(nullrow.modules.MotifModule):
    """The share of masked residues that are recovered, with controls, coverage and intervals."""
