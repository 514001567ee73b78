"""A masked model's logits for the amino acids, at every mask of a sequence in one pass."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from nullrow.bio.letters import AMINO_ACIDS
from nullrow.errors import InputError, Unscorable
from nullrow.kinds.motifs.designs import Fill
from nullrow.kinds.motifs.profiles import MASK
from nullrow.models.backend import Backend
from nullrow.models.language_model import LanguageModel
from nullrow.models.likelihood import mask_token
from nullrow.models.runner import ForwardPass, Runner
from nullrow.models.tokens import SequenceTokenizer
from nullrow.progress import share_bar


def fill_masks(runner: Runner, reader: SequenceTokenizer, sequences: Sequence[str]) -> list[np.ndarray | str]:
    """Return each sequence's logits, by mask and amino acid; or the reason why it has none."""
    mask, residues = mask_token(runner.backend, reader), reader.read(AMINO_ACIDS).ids
    if len(residues) != len(AMINO_ACIDS):
        raise InputError(
            f"{runner.backend.name} has tokens of several residues, so one cannot be masked. Choose another."
        )

    def forward(backend: Backend, batch: Sequence[ForwardPass]) -> np.ndarray:
        rows = [row for row, job in enumerate(batch) for _ in job.outputs]
        places = [place for job in batch for place in job.outputs]
        return backend.masked_logits(np.stack([job.tokens for job in batch]), rows, places)[:, residues]

    answers: list[np.ndarray | str] = []
    jobs = {}
    for number, text in enumerate(sequences):
        try:
            jobs[number] = _job(reader, text, mask, runner.window)
            answers.append("the model's output is not finite")
        except Unscorable as why:
            answers.append(str(why))
    if jobs:
        with share_bar("Filling masks") as progress:
            logits = runner.run(list(jobs.values()), forward, progress, 1, about="amino acids at masks")
        ends = np.cumsum([len(job.outputs) for job in jobs.values()])
        for number, own in zip(jobs, np.split(logits, ends[:-1]), strict=True):
            answers[number] = own if np.isfinite(own).all() else answers[number]
    return answers


def _job(reader: SequenceTokenizer, text: str, mask: int, window: int) -> ForwardPass:
    read = reader.read(text.replace(MASK, AMINO_ACIDS[0]))
    tokens = reader.wrapped(read)
    if len(read.ids) != len(text):
        raise Unscorable("the model joins some of its residues into one token")
    if len(tokens) > window:
        raise Unscorable(f"longer than the model's window of {window:,} tokens")
    places = [len(reader.prefix) + at for at, letter in enumerate(text) if letter == MASK]
    tokens[places] = mask
    return ForwardPass(tokens, 0, 0, tuple(places))


def mask_filler(model: LanguageModel) -> Fill:
    """Return `fill_masks` for this model."""
    reader = model.backend.reader("protein")
    return partial(fill_masks, model.runner("masked"), reader)
