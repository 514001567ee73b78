"""Prepares a result of an earlier release, so that it can be ranked by today's rules."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio.variants import WILD_TYPE, is_unit_of_mutations
from nullrow.core.items import Items
from nullrow.core.settings import EDITION
from nullrow.core.study import Study


def upgraded(study: Study) -> Study:
    """Return a stored study as today's rules need it. A study of today's release is returned as it is."""
    if study.settings.edition >= EDITION:
        return study
    parts = study.parts
    if is_unit_of_mutations(study.settings.resampling_unit):
        parts = [replace(part, items=replace(part.items, mutations=_mutations_in_ids(part.items))) for part in parts]
    return replace(study, parts=parts, settings=replace(study.settings, is_calibrated=True, edition=EDITION))


def _mutations_in_ids(items: Items) -> pa.ListArray | None:
    """Read each variant's mutations from its id, such as A12G:L30P. Return None unless every id has that form.

    Earlier releases stored no mutations. Variants with other ids keep only their positions, as groups.
    """
    pattern = rf"^({WILD_TYPE}|[A-Z*]\d{{1,7}}[A-Z*](:[A-Z*]\d{{1,7}}[A-Z*])*)$"
    if not pc.all(pc.match_substring_regex(items.ids, pattern)).as_py():
        return None
    return pa.array([_mutations_in(name) for name in items.ids.to_pylist()], pa.list_(pa.large_string()))


def _mutations_in(name: str) -> list[str]:
    # A substitution such as M1M changes nothing, and neither does the wild type's row.
    return [mutation for mutation in name.split(":") if mutation != WILD_TYPE and mutation[0] != mutation[-1]]
