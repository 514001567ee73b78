import nullrow.modules


class StructureAudit(nullrow.modules.StructureModule):
    """The three rungs of RNA structure from a model's distances, with nulls, controls and a grade."""
