"""Tasks in which each item is a variant of a wild type, as in a deep mutational scan."""

from nullrow.controls.control import has_fitted_controls
from nullrow.kinds.base import register_kind
from nullrow.kinds.sequences import SequenceKind
from nullrow.models.checks import Abilities
from nullrow.tasks.spec import Columns, TaskSpec


class VariantKind(SequenceKind):
    """A model scores a variant against its wild type, so it needs no training rows."""

    name = "variants"
    columns = Columns(required=("mutant", "reference", "sequence"))
    part_noun = "assay"

    def model_fit(self, spec: TaskSpec, abilities: Abilities) -> tuple[bool, str]:
        if not abilities.serves(abilities.zero_shot):
            return super().model_fit(spec, abilities)
        how = f"zero-shot, {abilities.zero_shot}"
        if has_fitted_controls(spec) and abilities.serves("probe"):
            how += "; or by a probe"
        return True, how


register_kind(VariantKind())
