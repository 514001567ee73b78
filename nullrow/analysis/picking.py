"""Chooses exactly K items by their scores, and says how the choice compares with chance."""

from collections import defaultdict

import numpy as np

from nullrow.analysis.selection import best_rows
from nullrow.core.items import Items
from nullrow.core.scores import Scores
from nullrow.core.study import Record
from nullrow.errors import InputError


def choose(items: Items, scorer: Scores, capacity: int, seed: int) -> Record:
    """Return the best items, the ties at the cut, and the items that could not be ranked."""
    if (n_scored := int(scorer.scored.sum())) < capacity:
        raise InputError(
            f"Only {n_scored:,} of the {len(items):,} candidates have a score, so {capacity:,} cannot be "
            "picked. Lower --capacity."
        )
    rows = best_rows(scorer, items.keys, capacity + 1, seed=seed)
    chosen, cutoff = rows[:capacity], scorer.scores[rows[capacity - 1]]
    is_chosen, at_cut = np.isin(np.arange(len(items)), chosen), scorer.scores == cutoff
    tied = at_cut & (at_cut & ~is_chosen).any()
    is_hit, rule = _hits(items)
    picks = []
    for rank, (row, name) in enumerate(zip(chosen, items.ids.take(chosen).to_pylist(), strict=True), 1):
        pick = {"rank": rank, "item_id": name, "score": float(scorer.scores[row]), "tied_at_cutoff": bool(tied[row])}
        if rule is not None:
            pick |= {"label": _or_none(items.label[row]), "hit": None if np.isnan(is_hit[row]) else bool(is_hit[row])}
        picks.append(pick)
    unrankable = defaultdict(list)
    lost = np.flatnonzero(~scorer.scored)
    for name, why in sorted(zip(items.ids.take(lost).to_pylist(), scorer.why_unscored[lost], strict=True)):
        unrankable[why].append(name)
    return {
        "scorer": scorer.name,
        "method": scorer.description + (", lowest first" if scorer.lower_is_better else ""),
        "seed": seed,
        "candidates": len(items),
        "picks": picks,
        "cut": {
            "cutoff_score": float(cutoff),
            "next_score": float(scorer.scores[rows[-1]]) if len(rows) > capacity else None,
            "tied_at_cutoff": int(tied.sum()),
            "tied_left_out": sorted(items.ids.filter(tied & ~is_chosen).to_pylist()),
        },
        "unrankable": dict(unrankable),
        "against_chance": None if rule is None else {"rule": rule, **_against_chance(is_hit, is_chosen, tied)},
    }


def _or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _hits(items: Items) -> tuple[np.ndarray, str | None]:
    """Return 1, 0 or NaN for each item, and what makes a hit in words. That is None if no item has a label."""
    if not items.eligible.any():
        return items.label, None
    if items.binary_label is not None:
        return items.binary_label, "a positive label"
    threshold = np.nanpercentile(items.label, 90)
    return np.where(
        items.eligible, items.label >= threshold, np.nan
    ), f"a label in the top tenth ({threshold:.4g} or more)"


def _against_chance(is_hit: np.ndarray, is_chosen: np.ndarray, tied: np.ndarray) -> Record:
    """Compare the hits with chance, which draws as many labelled items as were picked from all labelled ones."""
    from scipy.stats import hypergeom

    labelled, hit = ~np.isnan(is_hit), is_hit == 1
    found, draws = int((hit & is_chosen).sum()), int((labelled & is_chosen).sum())
    chance = hypergeom(labelled.sum(), hit.sum(), draws)
    certain, tied_hits, places = (int(each.sum()) for each in (hit & is_chosen & ~tied, hit & tied, is_chosen & tied))
    return {
        "hits": found,
        "labelled_picks": draws,
        "expected": float(draws * hit.sum() / labelled.sum()),
        "low": int(chance.ppf(0.025)) if draws else 0,
        "high": int(chance.ppf(0.975)) if draws else 0,
        "p_value": float(chance.sf(found - 1)),
        "over_tie_breaks": {
            "hits": certain + (places * tied_hits / int(tied.sum()) if places else 0),
            "hits_min": certain + max(0, places - (int(tied.sum()) - tied_hits)),
            "hits_max": certain + min(places, tied_hits),
        },
    }
