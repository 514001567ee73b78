"""`run`: score models on a task."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from nullrow.api.evaluation import Conditions, Evaluation, PathLike, paths
from nullrow.api.score_files import ScoreFiles
from nullrow.bio.letters import Molecule
from nullrow.core.study import DEFAULT_RESAMPLES, Scores
from nullrow.errors import InputError
from nullrow.kinds.motifs.studies import PROFILE, Motifs
from nullrow.kinds.rna_structure.studies import Rungs, chosen_rungs
from nullrow.limits import check_limits
from nullrow.models import cluster
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.loading import is_adapter
from nullrow.models.sources import enter, untrained_controls
from nullrow.report.report import Report
from nullrow.tasks.opening import open_task
from nullrow.tasks.task_input import TaskInput


def run(
    task: PathLike,
    model: Any = None,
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
    rungs: int | str | Sequence[int | str] = (),
    published: str | Sequence[str] = (),
    non_commercial: bool = False,
    by: str | Sequence[str] = (),
    hold: str | Sequence[str] = (),
    where: Conditions = (),
    primary: str | None = None,
    capacity: int | None = None,
    plan: PathLike | None = None,
    seed: int = 0,
    resamples: int = DEFAULT_RESAMPLES,
    out: PathLike | None = None,
) -> Report:
    """Score models beside the task's controls. Without a model, the controls alone.

    A model is a Hub id, a checkpoint folder, an adapter's name or file, or an adapter itself; a list compares them.
    The options are those of `nullrow run`; `sources` is `--from`.
    """
    evaluation = Evaluation.start(
        "run",
        views=views,
        plan=plan,
        out=out,
        by=by,
        hold=hold,
        where=where,
        primary=primary,
        capacity=capacity,
        seed=seed,
        n_resamples=resamples,
    )
    options = ModelOptions(
        strategy, device, dtype, batch_size, window, revision, trust_remote_code, molecule, standardise
    )
    given = _models(model)
    check_limits(n_scorers=len(given))
    if revision and len(given) > 1:
        raise InputError("--revision names a commit of one repo. Run one model with it, or download each to a folder.")
    opened = open_task(task, paths(sources), with_sequences=bool(given))
    compared = ScoreFiles.read(
        evaluation, opened, [], published=published, non_commercial=non_commercial, sources=sources
    )
    if rungs and opened.spec.kind != "structures":
        raise InputError(f"{opened.spec.name} has no rungs. Drop --rungs.")
    judge: Rungs | Motifs | None = None
    if opened.spec.kind == "structures":
        judge = Rungs(opened, evaluation.settings, options, chosen_rungs(rungs))
    elif opened.spec.kind == "families":
        # Beside a language model, the profile is a control.
        judge = Motifs(opened, evaluation.settings, options, profile_competes=given == [PROFILE])
        given = [each for each in given if each != PROFILE]
    entrants = enter(given, options, opened)
    if opened.spec.molecule == "rna" if untrained is None else untrained:
        entrants += untrained_controls(entrants, seed, evaluation.not_run)

    def score(task_input: TaskInput) -> list[Scores]:
        scorers = [each.declared(each.model.score(task_input, each.name)) for each in entrants]
        return [*scorers, *compared.scorers(task_input)]

    studies = judge.studies(entrants) if judge else evaluation.studies(opened, score)
    cluster.leave_unless_first()
    return evaluation.finish(
        opened,
        studies,
        genome_similarity=entrants[0].model.genome_similarity if entrants else (),
        models=[{"scorer": each.name, **each.model.receipt()} for each in entrants],
        options=asdict(options),
        unknown_ids=compared.unknown_ids(studies[0].parts),
        extras=judge.extras if judge else None,
    )


def _models(model: Any) -> list[Any]:
    """Each once. An adapter object is one model, whatever else it can do."""
    is_one = isinstance(model, str | type) or not isinstance(model, Iterable) or is_adapter(model)
    models = [] if model is None else [model] if is_one else list(model)
    return list(
        {os.fspath(each) if isinstance(each, str | os.PathLike) else id(each): each for each in models}.values()
    )
