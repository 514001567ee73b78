"""A result of an earlier release, made ready to be ranked by today's rules."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio.variants import WILD_TYPE, is_unit_of_mutations
from nullrow.core.study import EDITION, Items, Part, Study


def upgraded(study: Study) -> Study:
    if study.settings.is_current:
        return study
    are_variants = is_unit_of_mutations(study.settings.resampling_unit)
    parts = [_upgraded_part(part, are_variants=are_variants) for part in study.parts]
    return replace(study, parts=parts, settings=replace(study.settings, is_calibrated=True, edition=EDITION))


def _upgraded_part(part: Part, *, are_variants: bool) -> Part:
    scorers = [
        replace(each, is_missingness=each.control_for is not None and each.name.startswith("missingness"))
        for each in part.scorers
    ]
    mutations = _mutations_in_ids(part.items) if are_variants else None
    return replace(part, scorers=scorers, items=replace(part.items, mutations=mutations))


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
