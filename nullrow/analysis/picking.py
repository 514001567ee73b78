"""Chooses a fixed number of items by their scores, and says how the choice compares with chance."""

from collections import defaultdict

import numpy as np

from nullrow.analysis.selection import best_rows
from nullrow.core.items import Items
from nullrow.core.scores import Scores
from nullrow.core.study import Record
from nullrow.errors import InputError, counted
from nullrow.stats.metrics import hit_range


def choose(items: Items, scorer: Scores, capacity: int, seed: int) -> Record:
    """Return the best `capacity` items, the ties at the cutoff, and the items that could not be ranked."""
    n_scored = int(scorer.scored.sum())
    if n_scored < capacity:
        raise InputError(
            f"Only {n_scored:,} of the {counted(len(items), 'candidate')} {'has' if n_scored == 1 else 'have'} a "
            f"score, so {capacity:,} cannot be picked. Lower --capacity."
        )
    # One further row gives the best score that was left out.
    rows = best_rows(scorer, items.keys, capacity + 1, seed=seed)
    chosen = rows[:capacity]
    is_chosen = np.isin(np.arange(len(items)), chosen)
    cutoff = scorer.scores[chosen[-1]]
    at_cutoff = scorer.scores == cutoff
    # A tie matters only if it leaves an item out.
    is_tied = at_cutoff if (at_cutoff & ~is_chosen).any() else np.zeros(len(items), bool)
    is_hit, hit_rule = _hits(items)
    picks = []
    for rank, (row, name) in enumerate(zip(chosen, items.ids.take(chosen).to_pylist(), strict=True), 1):
        pick = {"rank": rank, "item_id": name, "score": float(scorer.scores[row]), "tied_at_cutoff": bool(is_tied[row])}
        if hit_rule is not None:
            pick["label"] = None if np.isnan(items.label[row]) else float(items.label[row])
            pick["hit"] = None if np.isnan(is_hit[row]) else bool(is_hit[row])
        picks.append(pick)
    against_chance = None
    if hit_rule is not None:
        against_chance = {"rule": hit_rule, **_against_chance(is_hit, is_chosen, is_tied)}
    return {
        "scorer": scorer.name,
        "method": scorer.description + (", lowest first" if scorer.lower_is_better else ""),
        "seed": seed,
        "candidates": len(items),
        "picks": picks,
        "cut": {
            "cutoff_score": float(cutoff),
            "next_score": float(scorer.scores[rows[-1]]) if len(rows) > capacity else None,
            "tied_at_cutoff": int(is_tied.sum()),
            "tied_left_out": sorted(items.ids.filter(is_tied & ~is_chosen).to_pylist()),
        },
        "unrankable": _unscored_ids_by_reason(items, scorer),
        "against_chance": against_chance,
    }


def _unscored_ids_by_reason(items: Items, scorer: Scores) -> dict[str, list[str]]:
    ids_by_reason = defaultdict(list)
    rows = np.flatnonzero(~scorer.scored)
    for name, reason in sorted(zip(items.ids.take(rows).to_pylist(), scorer.why_unscored[rows], strict=True)):
        ids_by_reason[reason].append(name)
    return dict(ids_by_reason)


def _hits(items: Items) -> tuple[np.ndarray, str | None]:
    """Return whether each item is a hit (1, 0, or NaN without a label), and the rule for a hit in words.

    The rule is None if no item has a label.
    """
    if not items.eligible.any():
        return items.label, None
    if items.binary_label is not None:
        return items.binary_label, "a positive label"
    threshold = np.nanpercentile(items.label, 90)
    is_hit = np.where(items.eligible, items.label >= threshold, np.nan)
    return is_hit, f"a label in the top tenth ({threshold:.4g} or more)"


def _against_chance(is_hit: np.ndarray, is_chosen: np.ndarray, is_tied: np.ndarray) -> Record:
    """Compare the hits with chance, which draws as many labelled items as were picked from all labelled ones."""
    from scipy.stats import hypergeom

    labelled, hit = ~np.isnan(is_hit), is_hit == 1
    n_hits = int((hit & is_chosen).sum())
    n_draws = int((labelled & is_chosen).sum())
    chance = hypergeom(labelled.sum(), hit.sum(), n_draws)
    return {
        "hits": n_hits,
        "labelled_picks": n_draws,
        "expected": float(n_draws * hit.sum() / labelled.sum()),
        "low": int(chance.ppf(0.025)) if n_draws else 0,
        "high": int(chance.ppf(0.975)) if n_draws else 0,
        "p_value": float(chance.sf(n_hits - 1)),
        "over_tie_breaks": _hits_over_tie_breaks(hit, is_chosen, is_tied),
    }


def _hits_over_tie_breaks(hit: np.ndarray, is_chosen: np.ndarray, is_tied: np.ndarray) -> Record:
    """Return the mean, the fewest and the most hits over all ways of breaking the tie at the cutoff."""
    certain_hits = int((hit & is_chosen & ~is_tied).sum())
    n_tied = int(is_tied.sum())
    tied_hits = int((hit & is_tied).sum())
    open_places = int((is_chosen & is_tied).sum())
    return {
        "hits": certain_hits + (open_places * tied_hits / n_tied if open_places else 0),
        **hit_range(certain_hits=certain_hits, open_places=open_places, n_tied=n_tied, tied_hits=tied_hits),
    }
