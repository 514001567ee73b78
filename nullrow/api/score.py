"""`score`: prediction files against a task."""

from collections.abc import Sequence
from typing import Any

from nullrow.api.evaluation import Conditions, Evaluation, PathLike, paths, several
from nullrow.api.score_files import ScoreFiles
from nullrow.core.study import DEFAULT_RESAMPLES
from nullrow.errors import InputError
from nullrow.report.report import Report
from nullrow.scores.declarations import ScoreDeclarations
from nullrow.tasks.opening import open_task
from nullrow.tasks.spec import JUDGED


def score(
    task: PathLike,
    *predictions: Any,
    sources: PathLike | Sequence[PathLike] = (),
    score: str | Sequence[str] = (),
    id: str | None = None,
    lower_is_better: bool | str | Sequence[str] = (),
    label_scale: bool | None = None,
    decimal: str | None = None,
    oof: bool = False,
    standardise: bool = False,
    views: str | Sequence[str] = (),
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
    """Score and compare predictions: paths or tables with `item_id` and `score`, or a dict of them by name.

    The options are those of `nullrow score`; `sources` is `--from`.
    """
    evaluation = Evaluation.start(
        "score",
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
    if not (published or any(not isinstance(given, list | tuple) or given for given in predictions)):
        raise InputError("No predictions were given. Name a file with the columns item_id and score.")
    opened = open_task(task, paths(sources), with_sequences=False)
    if opened.spec.kind in JUDGED:
        module = {"structures": "structure_audit", "families": "motif_recovery"}[opened.spec.kind]
        raise InputError(
            f"{opened.spec.name} judges a model's outputs, which are no single scores. Use `nullrow run` with the "
            f"model or an adapter, or the evaluate module {module}."
        )
    files = ScoreFiles.read(
        evaluation,
        opened,
        predictions,
        columns=several(score),
        id=id,
        decimal=decimal,
        standardise=standardise,
        published=published,
        non_commercial=non_commercial,
        sources=sources,
    )
    declarations = ScoreDeclarations(
        list(files.named),
        files.own if lower_is_better is True else several(lower_is_better or ()),
        label_scale,
        primary,
        files.own if oof else (),
    )
    studies = evaluation.studies(
        opened, lambda problem: [declarations.apply(each, problem) for each in files.scorers(problem)]
    )
    return evaluation.finish(opened, studies, unknown_ids=files.unknown_ids(studies[0].parts))
