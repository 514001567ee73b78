"""`score`: compare files of scores on a task."""

from collections.abc import Sequence
from typing import Any

from nullrow.api.arguments import Conditions, PathLike, assignments, lower_is_better_names, paths, several, view_names
from nullrow.api.evaluation import Evaluation, check_kind_options
from nullrow.api.tasks import LoadedTask, opened_task
from nullrow.core.arguments import checks_arguments
from nullrow.core.options import StudyOptions
from nullrow.core.settings import DEFAULT_RESAMPLES
from nullrow.errors import InputError
from nullrow.kinds.base import kind_of
from nullrow.report.report import Report
from nullrow.scores.columns import ScoreColumn
from nullrow.scores.declarations import ScoreDeclarations, declared
from nullrow.scores.formats import ReadOptions
from nullrow.scores.naming import named_sources
from nullrow.scores.published import mark_name_clashes, published_sources


@checks_arguments
def score(
    task: PathLike | LoadedTask,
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
    """Score predictions that you made yourself on a task, beside the task's controls.

    Parameters
    ----------
    task : str, path or LoadedTask
        A name from `list_tasks`, a task's folder, or a Hub dataset id. `:CONFIG` after it chooses a config.
    *predictions : paths, data frames, Series or dicts
        Tables with the columns `item_id` and `score`, SpliceAI's or Pangolin's VCF files, `embeddings.npz`, or folders
        with a table for each config. A Series or a dict of scores by id will do too. "NAME=FILE" sets the name in the
        report. Without that, the scores are named after their file, or after their key in a dict of tables. The
        exception is a column that you chose with `score`: if only one table has it, it keeps its own name.
    sources : path or list of paths, optional
        Folders that hold the task's source files, in place of downloads. On the command line this is `--from`.
    score : str or list of str, optional
        The score columns to read, in the files that have them. By default `score`.
    id : str, optional
        The column of ids. By default `item_id`, `id` or `mutant`.
    lower_is_better : bool, str or list of str, optional
        The scorers whose low scores mean high labels, or True for all of your models.
    label_scale : bool, optional
        Whether the scores predict the label itself, and not only its order. They then get a mean squared error (MSE).
        By default this is assumed if the median score lies within the range of the training labels.
    decimal : {".", ","}, optional
        The decimal mark, where a file leaves it unclear.
    oof : bool, default False
        For pairs: whether the scores come from cross-validation, where each fold is scored by a model that was trained
        on the other folds. Items are then compared only with others of the same fold.
    standardise : bool, default False
        For embeddings: whether to z-score each dimension within the genome before the cosine.
    views : str or list of str, optional
        For a task with several sets of labels: the ones to run. By default all that have labels.
    published : str or list of str, optional
        Scores that were published with the task, to add as rows: names, patterns, or "all".
    non_commercial : bool, default False
        Whether `published` includes scores under a non-commercial licence.
    by : str or list of str, optional
        Columns by which to report subgroups. "distance:0,3,11" makes bands of distance that start at 0, 3 and 11.
    hold : str or list of str, optional
        Columns that could predict the label by themselves, such as the gene. To win, a model must also do better than
        chance among items that have the same value in such a column.
    where : dict, str or list of str, optional
        Evaluate only the items with these values, as in `{"mutations": 1}` or "mutations=1".
    primary : str, optional
        The metric that decides verdicts, in place of the usual one.
    capacity : int, optional
        How many items a lab can test, for precision and recall among the top picks; usually 100.
    plan : path, optional
        A YAML file of checks that were declared before the run.
    seed : int, default 0
        Fixes every random draw.
    resamples : int, default 1000
        The number of bootstrap resamples. 0 gives no intervals.
    out : path, optional
        A folder to save the report in.

    Returns
    -------
    Report
        Your scores and the controls', with intervals, verdicts and findings.

    Examples
    --------
    >>> import nullrow
    >>> task = nullrow.build({"id": list("abcdef"), "y": [1, 2, 3, 4, 5, 6]}, label="y", out="my_task")
    >>> report = nullrow.score(task, {"item_id": list("abcdef"), "score": [1, 3, 2, 4, 6, 5]})
    >>> round(report.value("model", "spearman").value, 3)
    0.886
    """
    options = StudyOptions(
        by=several(by),
        hold=several(hold),
        where=assignments(where),
        primary=primary,
        capacity=capacity,
        seed=seed,
        n_resamples=resamples,
        views=view_names(views),
    )
    evaluation = Evaluation("score", options, plan=plan, out=out)
    if not published and all(isinstance(given, list | tuple) and not given for given in predictions):
        raise InputError("No predictions were given. Name a file with the columns item_id and score.")
    opened = opened_task(task, sources, with_sequences=False)
    kind = kind_of(opened.spec)
    if kind.why_no_score_files:
        raise InputError(f"{opened.spec.name} {kind.why_no_score_files}")
    check_kind_options(opened.spec, options, {"--oof": oof, "--standardise": standardise})

    reading = ReadOptions(
        columns=several(score), id=id, decimal=decimal, standardise=standardise, configs=list(opened.spec.configs)
    )
    own = named_sources(predictions, reading)
    if standardise and all(isinstance(source, ScoreColumn) for source in own):
        raise InputError("--standardise acts on embeddings. Give an .npz file, or drop it.")
    compared = published_sources(opened, several(published), paths(sources), non_commercial=non_commercial)
    mark_name_clashes(compared, own)
    declarations = ScoreDeclarations(
        lower_is_better=lower_is_better_names(lower_is_better),
        label_scale=label_scale,
        out_of_fold=oof,
        primary=primary,
    )
    return evaluation.report(opened, declared([*own, *compared], declarations, kind.control_names(opened.spec)))
