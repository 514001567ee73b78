"""A result of an earlier release, made ready to be ranked by today's rules."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio.variants import WILD_TYPE, is_unit_of_mutations
from nullrow.core.items import Items
from nullrow.core.settings import EDITION
from nullrow.core.study import Study


def upgraded(study: Study) -> Study:
    """Return a stored study as today's rules need it. One of today's release is returned as it is."""
    if study.settings.edition >= EDITION:
        return study
    parts = study.parts
    if is_unit_of_mutations(study.settings.resampling_unit):
        parts = [replace(part, items=replace(part.items, mutations=_mutations_in_ids(part.items))) for part in parts]
    return replace(study, parts=parts, settings=replace(study.settings, is_calibrated=True, edition=EDITION))


def _mutations_in_ids(items: Items) -> pa.ListArray | None:
    """Earlier releases stored no mutations, but most variants are named by theirs. The rest keep their positions."""
    pattern = rf"^({WILD_TYPE}|[A-Z*]\d{{1,7}}[A-Z*](:[A-Z*]\d{{1,7}}[A-Z*])*)$"
    if not pc.all(pc.match_substring_regex(items.ids, pattern)).as_py():
        return None
    # A step such as M1M changes nothing, and neither does the wild type's row.
    steps = [
        [each for each in name.split(":") if each != WILD_TYPE and each[0] != each[-1]]
        for name in items.ids.to_pylist()
    ]
    return pa.array(steps, pa.list_(pa.large_string()))
