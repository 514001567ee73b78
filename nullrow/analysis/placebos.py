"""Gives each model of a part its placebos, of the kind that fits the items: independent, in groups, or variants."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.analysis.populations import mask_scored_by
from nullrow.bio.variants import is_unit_of_mutations, split_mutations
from nullrow.core.items import Items
from nullrow.core.scores import Scores
from nullrow.core.study import Part, Study
from nullrow.stats.placebos import Placebos, draw_placebos
from nullrow.stats.rankings import Ranking, Sample
from nullrow.stats.scrambling import Membership, Mutations

_FEWEST_PLACEBOS = 199
_LARGE_PART = 20_000


def number_of_placebos(study: Study) -> int:
    """Two for every five resamples, less one; half as many for very large parts, and never under 199.

    The model itself makes the number round, so that p can be exactly 0.025.
    """
    is_large = max(int(part.items.eligible.sum()) for part in study.parts) > _LARGE_PART
    return max(_FEWEST_PLACEBOS, study.settings.n_resamples // (200 if is_large else 100) * 40 - 1)


def placebos_of(part: Part, models: list[Scores], study: Study, *, threads: int) -> dict[str, Placebos]:
    """By model. Gene pairs have row zero in their place, and items that are judged one by one have no order."""
    settings, metric, items = study.settings, study.settings.deciding, part.items
    if not settings.n_resamples or metric.outcome or items.stratum is not None:
        return {}
    count, found = number_of_placebos(study), {}
    patterns: dict[bytes, tuple[Mutations | None, Membership | None]] = {}
    for model in models:
        # A capacity is filled from all items, as in the report's headline.
        mask = np.ones(len(items), bool) if metric.has_capacity else mask_scored_by(part, model)
        positive = None if items.binary_label is None else items.binary_label[mask]
        sample = Sample(np.zeros(mask.sum(), np.int32), items.label[mask], positive, settings.capacity)
        ranking = Ranking(sample, model.scores[mask], lower_is_better=model.lower_is_better)
        if metric.why_undefined(ranking):
            continue
        scored = mask & model.scored
        if (members := np.packbits(scored).tobytes()) not in patterns:
            patterns[members] = _pattern(items, np.flatnonzero(scored), settings.resampling_unit)
        placebos = draw_placebos(
            metric, ranking, *patterns[members], count=count, seed=settings.seed, stream=part.name, threads=threads
        )
        if np.isfinite(placebos.draws).all() and np.isfinite(placebos.value):
            found[model.name] = placebos
    return found


def scrambled_patterns(items: Items, resampling_unit: str) -> list[str]:
    """What the placebos of these items keep the pattern of. For independent items that is nothing."""
    patterns = [] if items.mutations is None else ["mutations"]
    if items.groups is not None and not (patterns and is_unit_of_mutations(resampling_unit)):
        patterns.append("groups")
    return patterns


def _pattern(items: Items, rows: np.ndarray, resampling_unit: str) -> tuple[Mutations | None, Membership | None]:
    mutations = None if items.mutations is None else _mutations(items.mutations.take(rows))
    if items.groups is None or "groups" not in scrambled_patterns(items, resampling_unit):
        return mutations, None
    item, names = _entries(items.groups.take(rows))
    return mutations, Membership(item, names.indices.to_numpy())


def _entries(lists: pa.ListArray) -> tuple[np.ndarray, pa.DictionaryArray]:
    # Numbering by first appearance is safe because the items are in canonical order.
    return np.repeat(np.arange(len(lists)), pc.list_value_length(lists)), lists.flatten().dictionary_encode()


def _mutations(lists: pa.ListArray) -> Mutations | None:
    item, names = _entries(lists)
    if not len(item):
        return None
    old, position, new, reference = split_mutations(names.dictionary)
    sites, site = np.unique((reference << 32) + position, return_inverse=True)
    reference_of_site, name = np.unique(sites >> 32, return_inverse=True)[1], names.indices.to_numpy()
    return Mutations(item, site[name], old[name], new[name], reference_of_site)
