"""`run`: score models on a task."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from nullrow.analysis.study import DEFAULT_RESAMPLES, Scorer
from nullrow.errors import InputError
from nullrow.models.checkpoint import ModelOptions, find_checkpoint
from nullrow.report.report import Report
from nullrow.sequences.letters import Molecule
from nullrow.tasks.opening import open_task
from nullrow.tasks.problem import Problem
from nullrow.verbs.assembly import control_name, free_name
from nullrow.verbs.job import Job, PathLike, paths, several
from nullrow.verbs.score_files import ScoreFiles

if TYPE_CHECKING:
    from nullrow.models.scoring import LanguageModel


def run(
    task: PathLike,
    model: PathLike | Sequence[PathLike] | None = None,
    *,
    sources: PathLike | Sequence[PathLike] = (),
    strategy: str = "auto",
    device: str = "auto",
    dtype: str = "float32",
    batch_size: int | None = None,
    window: int | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
    untrained: bool | None = None,
    molecule: Molecule | None = None,
    standardise: bool = False,
    views: str | Sequence[str] = (),
    published: str | Sequence[str] = (),
    non_commercial: bool = False,
    by: str | Sequence[str] = (),
    primary: str | None = None,
    capacity: int | None = None,
    plan: PathLike | None = None,
    seed: int = 0,
    resamples: int = DEFAULT_RESAMPLES,
    out: PathLike | None = None,
) -> Report:
    """Score models, by Hub id or folder, beside the task's controls. Without a model, the controls alone.

    The options are those of `nullrow run`; `sources` is `--from`.
    """
    job = Job.start(
        "run",
        views=views,
        plan=plan,
        out=out,
        by=by,
        primary=primary,
        capacity=capacity,
        seed=seed,
        n_resamples=resamples,
    )
    options = ModelOptions(
        strategy, device, dtype, batch_size, window, revision, trust_remote_code, molecule, standardise
    )
    ids = list(dict.fromkeys(map(str, several(model))))
    if revision and len(ids) > 1:
        raise InputError("--revision names a commit of one repo. Run one model with it, or download each to a folder.")
    opened = open_task(task, paths(sources), with_sequences=bool(ids))
    compared = ScoreFiles.read(job, opened, [], published=published, non_commercial=non_commercial, sources=sources)
    untrained = opened.spec.molecule == "rna" if untrained is None else untrained
    names = [free_name(name, opened) for name in ids]
    trained = {name: load_model(given, options) for name, given in zip(names, ids, strict=True)}
    redrawn = {name: language_model.untrained(seed) for name, language_model in trained.items() if untrained}

    def score(problem: Problem) -> list[Scorer]:
        scorers = [language_model.score(problem, name) for name, language_model in trained.items()]
        for name, language_model in redrawn.items():
            scorer = language_model.score(problem, control_name("untrained", name, names))
            description = f"the architecture of {name} with seeded random weights, scored in the same way"
            scorers.append(replace(scorer, role="control", control_for=name, description=description))
        return [*scorers, *compared.scorers(problem)]

    studies = job.studies(opened, score)
    if untrained and not trained:
        job.not_run.append({"name": "untrained", "reason": "Without a model there are no weights to redraw."})
    similarity = next((each.genome_similarity for each in trained.values()), [])
    receipts = [{"scorer": name, **language_model.receipt()} for name, language_model in trained.items()]
    receipts += [{"scorer": control_name("untrained", name, names), **each.receipt()} for name, each in redrawn.items()]
    return job.finish(opened, studies, genome_similarity=similarity, models=receipts, options=asdict(options))


def load_model(name: str, options: ModelOptions) -> "LanguageModel":
    checkpoint = find_checkpoint(name, options)  # First, so that a wrong id is refused before torch takes its seconds.
    from nullrow.models.scoring import LanguageModel

    return LanguageModel(checkpoint, options)
