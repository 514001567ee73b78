"""Computes zero-shot scores, log p(mutant) − log p(wild type), from a masked or a causal model.

*Zero-shot* means that no labels are used. A masked model predicts a hidden token from those around it, and a causal
model predicts each token from those before it.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nullrow.bio.variants import Substitutions
from nullrow.errors import InputError, Unscorable
from nullrow.models.backend import Backend
from nullrow.models.runner import DistinctSequences, ForwardPass, Runner
from nullrow.models.tokens import SequenceTokenizer, Tokens
from nullrow.progress import share_bar

Scored = tuple[np.ndarray, np.ndarray]
"""Each item's score, or NaN if it has none; and an object array with the reason why it has none, or None."""


def mask_token(backend: Backend, reader: SequenceTokenizer) -> int:
    """Return the id of the model's mask token, or raise `InputError` if it has none."""
    if getattr(reader.tokenizer, "mask_token_id", None) is None:
        raise InputError(
            f"{backend.name} has no mask token, so it is not a masked language model. Give a checkpoint that has one."
        )
    return reader.tokenizer.mask_token_id


class _Edits(NamedTuple):
    """Lists the edits of all variants. An *edit* is all the substitutions that one variant makes within one token.

    Several variants can make the same edit, which is then scored only once.
    """

    starts: np.ndarray
    stops: np.ndarray
    """Edit i consists of the substitutions `starts[i]:stops[i]`."""
    distinct_number: np.ndarray
    """For each edit, its index among the distinct edits."""


_MutantTokens = dict[tuple[int, int], dict[int, int]]
"""For each wild type's number and token position in it: the id of the new token, by the distinct edit that makes it."""


def masked_marginals(runner: Runner, reader: SequenceTokenizer, variants: Substitutions) -> Scored:
    """Score each variant by the sum, over the tokens that it changes, of log p(mutant token) − log p(wild-type token).

    Each token is masked alone in the wild type, so one forward pass serves all variants that change that token.
    """
    mask = mask_token(runner.backend, reader)
    wild_types, reasons = _read_wild_types(reader, variants)
    token_positions = _token_positions(variants, wild_types)
    edits = _find_edits(variants, token_positions)
    mutant_tokens, edit_reasons = _mutant_tokens(reader, variants, wild_types, token_positions, edits)

    edit_scores = np.full(len(edit_reasons), np.nan)
    if mutant_tokens:
        scored_edits = [edit for token_of_edit in mutant_tokens.values() for edit in token_of_edit]
        jobs = _masked_jobs(reader, runner.window, wild_types, mutant_tokens)
        with share_bar("Scoring") as progress:
            edit_scores[scored_edits] = runner.run(jobs, partial(_masked_forward, mask), progress, progress_share=1)

    variant_of_edit = variants.item[edits.starts]
    failed = np.flatnonzero(edit_reasons[edits.distinct_number].astype(bool))
    reasons[variant_of_edit[failed]] = edit_reasons[edits.distinct_number[failed]]
    scores = np.bincount(variant_of_edit, weights=edit_scores[edits.distinct_number], minlength=len(variants))
    return np.where(reasons.astype(bool), np.nan, scores.astype(np.float64)), reasons


def _read_wild_types(reader: SequenceTokenizer, variants: Substitutions) -> tuple[dict[int, Tokens], np.ndarray]:
    """Return the tokens of each readable wild type by its number, and a reason for each variant of the others."""
    wild_types = {}
    reasons = np.full(len(variants), None, object)
    for number, sequence in enumerate(variants.references):
        try:
            wild_types[number] = reader.read(sequence)
        except Unscorable as reason:
            reasons[variants.reference == number] = f"the wild type {reason}"
    return wild_types, reasons


def _token_positions(variants: Substitutions, wild_types: dict[int, Tokens]) -> np.ndarray:
    """Return, for each substitution, the position of the wild type's token that it falls in, or −1 if unreadable."""
    wild_type_numbers = variants.reference[variants.item]
    counts = np.bincount(wild_type_numbers, minlength=len(variants.references))
    substitutions_by_wild_type = np.split(np.argsort(wild_type_numbers, kind="stable"), np.cumsum(counts))
    token_positions = np.full(len(variants.positions), -1)
    for number, tokens in wild_types.items():
        substitutions = substitutions_by_wild_type[number]
        token_positions[substitutions] = np.searchsorted(tokens.ends, variants.positions[substitutions], side="right")
    return token_positions


def _find_edits(variants: Substitutions, token_positions: np.ndarray) -> _Edits:
    """Group the substitutions into edits. A new edit starts wherever the variant or the token changes."""
    starts = np.flatnonzero(np.diff(variants.item, prepend=-1) | np.diff(token_positions, prepend=-1))
    stops = np.r_[starts[1:], len(token_positions)][: len(starts)]
    # One integer identifies a substitution, by its wild type, its position and its new letter.
    substitution_codes = (variants.reference[variants.item] << 40) + (variants.positions << 8) + variants.new
    # An edit of one substitution takes that code. Each distinct edit of several gets a negative code of its own.
    edit_codes = substitution_codes[starts]
    combinations: dict[bytes, int] = {}
    for edit in np.flatnonzero(stops - starts > 1):
        combination = substitution_codes[starts[edit] : stops[edit]].tobytes()
        edit_codes[edit] = -1 - combinations.setdefault(combination, len(combinations))
    return _Edits(starts, stops, distinct_number=np.unique(edit_codes, return_inverse=True)[1])


def _mutant_tokens(
    reader: SequenceTokenizer,
    variants: Substitutions,
    wild_types: dict[int, Tokens],
    token_positions: np.ndarray,
    edits: _Edits,
) -> tuple[_MutantTokens, np.ndarray]:
    """Return the tokens that the distinct edits make, and for each such edit why the model lacks its token, or None."""
    wild_type_numbers = variants.reference[variants.item]
    _, first_occurrences = np.unique(edits.distinct_number, return_index=True)
    mutant_tokens: _MutantTokens = defaultdict(dict)
    reasons = np.full(len(first_occurrences), None, object)
    for distinct_edit, edit in enumerate(first_occurrences):
        start, stop = edits.starts[edit], edits.stops[edit]
        number = int(wild_type_numbers[start])
        if number not in wild_types:
            continue
        position = int(token_positions[start])
        ids, ends = wild_types[number]
        changes = {
            int(variants.positions[substitution] - ends[position]): chr(variants.new[substitution])
            for substitution in range(start, stop)
        }
        try:
            mutant_id = reader.mutated_token(int(ids[position]), changes)
        except Unscorable as reason:
            reasons[distinct_edit] = str(reason)
        else:
            mutant_tokens[number, position][distinct_edit] = mutant_id
    return mutant_tokens, reasons


def _masked_jobs(
    reader: SequenceTokenizer, window: int, wild_types: dict[int, Tokens], mutant_tokens: _MutantTokens
) -> list[ForwardPass]:
    """Return one job for each mutated token of each wild type. Its outputs are the ids of the mutant tokens there."""
    wrapped = {number: reader.wrapped(tokens) for number, tokens in wild_types.items()}
    return [
        _centred_window(
            wrapped[number], position=position + len(reader.prefix), window=window, outputs=tuple(mutant_ids.values())
        )
        for (number, position), mutant_ids in mutant_tokens.items()
    ]


def _centred_window(tokens: np.ndarray, position: int, window: int, outputs: tuple[int, ...]) -> ForwardPass:
    """Return a job for the window that is centred on a position, or shifted to fit if that is near an end.

    As in ProteinGym, the window is cut after the special tokens have been added.
    """
    first = max(0, min(position - window // 2, len(tokens) - window))
    start = position - first
    return ForwardPass(tokens[first : first + window], start=start, stop=start + 1, outputs=outputs)


def _masked_forward(mask: int, backend: Backend, jobs: Sequence[ForwardPass]) -> np.ndarray:
    """Mask the token at each job's start, and return log p(output token) − log p(wild-type token) for each output."""
    tokens = np.stack([job.tokens for job in jobs])
    rows = np.arange(len(jobs))
    positions = [job.start for job in jobs]
    wild_ids = tokens[rows, positions]
    tokens[rows, positions] = mask
    logits = backend.masked_logits(tokens, rows.tolist(), positions)
    # The softmax's denominator cancels in the ratio, so the difference of two logits is enough.
    with np.errstate(invalid="ignore"):
        ratios = [logits[row, list(job.outputs)] - logits[row, wild_ids[row]] for row, job in enumerate(jobs)]
    return np.concatenate(ratios)


def causal_ratios(runner: Runner, reader: SequenceTokenizer, variants: Substitutions) -> Scored:
    """Score each variant by its log-likelihood under a causal model, minus that of its wild type.

    If the model has no start token, a sequence's first token has no probability, so changes to it are unscored.
    """
    n_wild_types = len(variants.references)
    sequences = pa.concat_arrays([pa.array(variants.references, pa.large_string()), variants.sequences()])
    all_scores, all_reasons = log_likelihoods(runner, reader, sequences)
    wild_type_scores, variant_scores = np.split(all_scores, [n_wild_types])
    wild_type_reasons, reasons = np.split(all_reasons, [n_wild_types])
    with np.errstate(invalid="ignore"):
        ratios = variant_scores - wild_type_scores[variants.reference]
    for unreadable in np.flatnonzero(wild_type_reasons.astype(bool)):
        reasons[variants.reference == unreadable] = f"the wild type {wild_type_reasons[unreadable]}"
    if not len(_start_tokens(reader)):
        first_token_ends = np.zeros(n_wild_types, int)
        for number, sequence in enumerate(variants.references):
            if not wild_type_reasons[number]:
                first_token_ends[number] = reader.read(sequence).ends[0]
        is_in_first_token = variants.positions < first_token_ends[variants.reference[variants.item]]
        unscored = variants.item[is_in_first_token]
        ratios[unscored] = np.nan
        reasons[unscored] = "changes the first token, and the model has no start token"
    return ratios, reasons


def log_likelihoods(runner: Runner, reader: SequenceTokenizer, sequences: pa.Array) -> Scored:
    """Score each whole sequence by its log-likelihood under a causal model."""
    start_tokens = _start_tokens(reader)
    distinct = DistinctSequences(sequences)

    def jobs_of(sequence: str) -> list[ForwardPass]:
        """Return the jobs whose log-likelihoods add up to that of the sequence."""
        return _sliding_windows(np.r_[start_tokens, reader.read(sequence).ids, reader.suffix], runner.window)

    scores = np.zeros(len(distinct.reasons))
    for chunk in distinct.run(runner, jobs_of=jobs_of, forward=_causal_forward, title="Scoring"):
        np.add.at(scores, chunk.sequence_numbers.repeat(chunk.job_counts), chunk.values)
    scores[distinct.reasons.astype(bool)] = np.nan
    return scores[distinct.number_of_row], distinct.reasons[distinct.number_of_row]


def _start_tokens(reader: SequenceTokenizer) -> np.ndarray:
    """Return the ids to put before a sequence: the tokenizer's own prefix, or else its start or end token, if any."""
    if len(reader.prefix):
        return reader.prefix
    known = [token for token in (reader.tokenizer.bos_token_id, reader.tokenizer.eos_token_id) if token is not None]
    return np.array(known[:1], np.int32)


def _sliding_windows(tokens: np.ndarray, window: int) -> list[ForwardPass]:
    """Return jobs that together predict every token but the first, once each.

    Past the first window, each token is predicted from at least half a window of the tokens before it.
    """
    jobs = []
    next_token = 1
    while next_token < len(tokens):
        stop = min(len(tokens), window if next_token == 1 else next_token + window // 2)
        first = max(0, stop - window)
        jobs.append(ForwardPass(tokens[first:stop], start=next_token - first, stop=stop - first))
        next_token = stop
    return jobs


def _causal_forward(backend: Backend, jobs: Sequence[ForwardPass]) -> np.ndarray:
    """Return the log-likelihood of the tokens from each job's start to its stop."""
    return backend.log_likelihoods(np.stack([job.tokens for job in jobs]), [(job.start, job.stop) for job in jobs])
