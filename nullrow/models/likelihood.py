"""Zero-shot scores: log p(mutant) − log p(wild type), from a masked or a causal model."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from nullrow.bio.variants import Substitutions
from nullrow.errors import InputError, Unscorable
from nullrow.models.backend import Backend
from nullrow.models.runner import ForwardPass, Runner, Sequences
from nullrow.models.tokens import Reader
from nullrow.progress import share_bar

Scored = tuple[np.ndarray, np.ndarray]
"""Scores with NaN where there is none, and an object array of the reasons."""


def mask_token(backend: Backend, reader: Reader) -> int:
    if getattr(reader.tokenizer, "mask_token_id", None) is None:
        raise InputError(
            f"{backend.name} has no mask token, so it is no masked language model. Give a checkpoint that has one."
        )
    return reader.tokenizer.mask_token_id


def _masked_forward(mask: int, backend: Backend, jobs: Sequence[ForwardPass]) -> np.ndarray:
    tokens, rows, places = np.stack([job.tokens for job in jobs]), np.arange(len(jobs)), [job.start for job in jobs]
    wild = tokens[rows, places]
    tokens[rows, places] = mask
    logits = backend.masked_logits(tokens, rows.tolist(), places)
    # The softmax's denominator cancels in the ratio.
    with np.errstate(invalid="ignore"):
        return np.concatenate([logits[row, list(job.outputs)] - logits[row, wild[row]] for row, job in enumerate(jobs)])


def masked_marginals(runner: Runner, reader: Reader, variants: Substitutions) -> Scored:
    """One pass for each mutated token of a wild type; a variant's score is the sum over its tokens."""
    forward = partial(_masked_forward, mask_token(runner.backend, reader))
    reasons, parents = np.full(len(variants), None, object), {}
    token = np.full(len(variants.positions), -1)
    reference = variants.reference[variants.item]
    by_reference = np.split(
        np.argsort(reference, kind="stable"), np.cumsum(np.bincount(reference, minlength=len(variants.references)))
    )
    for number, text in enumerate(variants.references):
        try:
            parents[number] = reader.read(text)
        except Unscorable as why:
            reasons[variants.reference == number] = f"the wild type {why}"
        else:
            entries = by_reference[number]
            token[entries] = np.searchsorted(parents[number].ends, variants.positions[entries], side="right")

    starts, stops, edit_of_run = _edits(variants, token)
    edit_values = np.full(edit_of_run.max(initial=-1) + 1, np.nan)
    edit_reasons = np.full(len(edit_values), None, object)
    wanted: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    for edit, run in enumerate(np.unique(edit_of_run, return_index=True)[1]):
        number, at = int(reference[starts[run]]), int(token[starts[run]])
        if number in parents:
            changed, (ids, ends) = range(starts[run], stops[run]), parents[number]
            try:
                changes = {int(variants.positions[entry] - ends[at]): chr(variants.new[entry]) for entry in changed}
                wanted[number, at][edit] = reader.respell(int(ids[at]), changes)
            except Unscorable as why:
                edit_reasons[edit] = str(why)

    if wanted:
        wrapped = {number: reader.wrapped(tokens) for number, tokens in parents.items()}
        jobs = [
            centred(wrapped[number], at + len(reader.prefix), runner.window, tuple(outputs.values()))
            for (number, at), outputs in wanted.items()
        ]
        with share_bar("Scoring") as progress:
            edit_values[[edit for outputs in wanted.values() for edit in outputs]] = runner.run(
                jobs, forward, progress, 1
            )
    item, failed = variants.item[starts], np.flatnonzero(edit_reasons[edit_of_run].astype(bool))
    reasons[item[failed]] = edit_reasons[edit_of_run[failed]]
    scores = np.bincount(item, edit_values[edit_of_run], len(variants)).astype(np.float64)
    return np.where(reasons.astype(bool), np.nan, scores), reasons


def _edits(variants: Substitutions, token: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Runs of entries that change one token of one item, and a number that equal changes share."""
    starts = np.flatnonzero(np.diff(variants.item, prepend=-1) | np.diff(token, prepend=-1))
    stops = np.r_[starts[1:], len(token)][: len(starts)]
    change = (variants.reference[variants.item] << 40) + (variants.positions << 8) + variants.new
    names, joint = change[starts], {}  # type: ignore[var-annotated]
    for run in np.flatnonzero(stops - starts > 1):
        names[run] = -1 - joint.setdefault(change[starts[run] : stops[run]].tobytes(), len(joint))
    return starts, stops, np.unique(names, return_inverse=True)[1]


def centred(tokens: np.ndarray, place: int, window: int, outputs: tuple[int, ...]) -> ForwardPass:
    """ProteinGym's window: cut from the tokens with their special ones, and shifted to fit."""
    first = max(0, min(place - window // 2, len(tokens) - window))
    return ForwardPass(tokens[first : first + window], place - first, place - first + 1, outputs)


def _causal_forward(backend: Backend, jobs: Sequence[ForwardPass]) -> np.ndarray:
    return backend.log_likelihoods(np.stack([job.tokens for job in jobs]), [(job.start, job.stop) for job in jobs])


def _sliding(tokens: np.ndarray, window: int) -> list[ForwardPass]:
    """Windows that predict every token but the first once, each with at least half a window before it."""
    jobs, done = [], 1
    while done < len(tokens):
        stop = min(len(tokens), window if done == 1 else done + window // 2)
        first = max(0, stop - window)
        jobs.append(ForwardPass(tokens[first:stop], done - first, stop - first))
        done = stop
    return jobs


def _start_tokens(reader: Reader) -> np.ndarray:
    if len(reader.prefix):
        return reader.prefix
    known = [token for token in (reader.tokenizer.bos_token_id, reader.tokenizer.eos_token_id) if token is not None]
    return np.array(known[:1], np.int32)


def log_likelihoods(runner: Runner, reader: Reader, sequences: pa.Array) -> Scored:
    start, distinct = _start_tokens(reader), Sequences(sequences)

    def windows(text: str) -> list[ForwardPass]:
        return _sliding(np.r_[start, reader.read(text).ids, reader.suffix], runner.window)

    scores = np.zeros(len(distinct.reasons))
    for chunk in distinct.run(runner, windows, _causal_forward, "Scoring"):
        np.add.at(scores, chunk.numbers.repeat(chunk.passes), chunk.values)
    scores[distinct.reasons.astype(bool)] = np.nan
    return scores[distinct.of_row], distinct.reasons[distinct.of_row]


def causal_ratios(runner: Runner, reader: Reader, variants: Substitutions) -> Scored:
    """Without a start token, a sequence's first token has no probability, so a variant must leave it alone."""
    references = pa.array(variants.references, pa.large_string())
    scores, reasons = log_likelihoods(runner, reader, pa.concat_arrays([references, variants.sequences()]))
    own = slice(len(references), None)
    with np.errstate(invalid="ignore"):
        ratios, why = scores[own] - scores[variants.reference], reasons[own]
    for number in np.flatnonzero(reasons[: len(references)].astype(bool)):
        why[variants.reference == number] = f"the wild type {reasons[number]}"
    if not len(_start_tokens(reader)):
        first_ends = np.array(
            [0 if bad else reader.read(text).ends[0] for text, bad in zip(variants.references, reasons, strict=False)]
        )
        blind = variants.item[variants.positions < first_ends[variants.reference[variants.item]]]
        ratios[blind], why[blind] = np.nan, "changes the first token, and the model has no start token"
    return ratios, why
