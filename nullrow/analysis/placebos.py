"""Gives each model of a part its placebos, of the kind that fits the items: independent, in groups, or variants.

A placebo is the model's own scores, scrambled so that they keep their pattern but know nothing of the labels.
"""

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
    """Return how many placebos each model gets: 40 for every 100 resamples, less one, and at least 199.

    A study with a very large part gets half as many. The model itself makes the number round, so that p can be exactly
    0.025.
    """
    largest_part = max(int(part.items.eligible.sum()) for part in study.parts)
    resamples_per_forty = 200 if largest_part > _LARGE_PART else 100
    return max(_FEWEST_PLACEBOS, study.settings.n_resamples // resamples_per_forty * 40 - 1)


def placebos_of(part: Part, models: list[Scores], study: Study, *, threads: int) -> dict[str, Placebos]:
    """Return the placebos of each model whose metric is defined, by the model's name.

    Gene pairs get none, because the model of position takes their place. Nor do items that are judged one by one,
    because they have no order.
    """
    settings, items = study.settings, part.items
    metric = settings.deciding
    if not settings.n_resamples or metric.outcome or items.stratum is not None:
        return {}
    count = number_of_placebos(study)
    by_model = {}
    patterns: dict[bytes, tuple[Mutations | None, Membership | None]] = {}
    for model in models:
        # A capacity is filled from all items, as in the report's headline.
        mask = np.ones(len(items), bool) if metric.has_capacity else mask_scored_by(part, model)
        sample = Sample(
            cell=np.zeros(mask.sum(), np.int32),
            target=items.label[mask],
            positive=None if items.binary_label is None else items.binary_label[mask],
            capacity=settings.capacity,
        )
        ranking = Ranking(sample, model.scores[mask], lower_is_better=model.lower_is_better)
        if metric.why_undefined(ranking):
            continue
        scored = mask & model.scored
        key = np.packbits(scored).tobytes()
        if key not in patterns:
            patterns[key] = _patterns(items, np.flatnonzero(scored), settings.resampling_unit)
        mutations, groups = patterns[key]
        placebos = draw_placebos(
            metric, ranking, mutations, groups, count=count, seed=settings.seed, stream=part.name, threads=threads
        )
        if np.isfinite(placebos.draws).all() and np.isfinite(placebos.value):
            by_model[model.name] = placebos
    return by_model


def scrambled_patterns(items: Items, resampling_unit: str) -> list[str]:
    """Return which patterns the placebos of these items keep: "mutations", "groups", both, or neither."""
    has_mutations = items.mutations is not None
    groups_are_mutations = has_mutations and is_unit_of_mutations(resampling_unit)
    patterns = []
    if has_mutations:
        patterns.append("mutations")
    if items.groups is not None and not groups_are_mutations:
        patterns.append("groups")
    return patterns


def _patterns(items: Items, rows: np.ndarray, resampling_unit: str) -> tuple[Mutations | None, Membership | None]:
    """Return the mutations and the groups of these rows, as far as the placebos keep their pattern."""
    mutations = None if items.mutations is None else _mutations(items.mutations.take(rows))
    if items.groups is None or "groups" not in scrambled_patterns(items, resampling_unit):
        return mutations, None
    item, names = _flattened(items.groups.take(rows))
    return mutations, Membership(item, names.indices.to_numpy())


def _flattened(lists: pa.ListArray) -> tuple[np.ndarray, pa.DictionaryArray]:
    """Take a list of names for each item, and return the item and the numbered name of every entry."""
    item = np.repeat(np.arange(len(lists)), pc.list_value_length(lists))
    # Numbering by first appearance is safe because the items are in key order.
    return item, lists.flatten().dictionary_encode()


def _mutations(lists: pa.ListArray) -> Mutations | None:
    """Parse each item's list of mutations. Return None if no item has one."""
    item, names = _flattened(lists)
    if not len(item):
        return None
    old, position, new, reference = split_mutations(names.dictionary)
    # A site is one position of one reference sequence, and both are packed into one number.
    sites, site = np.unique((reference << 32) + position, return_inverse=True)
    _, reference_of_site = np.unique(sites >> 32, return_inverse=True)
    mutation = names.indices.to_numpy()
    return Mutations(item, site[mutation], old[mutation], new[mutation], reference_of_site)
