"""`run`: score models on a task."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from nullrow.api.arguments import Conditions, PathLike, assignments, paths, several, view_names
from nullrow.api.evaluation import Evaluation, check_kind_options
from nullrow.api.models import load_models, requested_models
from nullrow.api.tasks import LoadedTask, opened_task
from nullrow.bio.letters import Molecule
from nullrow.core.arguments import checks_arguments
from nullrow.core.options import StudyOptions
from nullrow.core.settings import DEFAULT_RESAMPLES
from nullrow.kinds.base import kind_of
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.sources import ModelSource, untrained_controls
from nullrow.report.report import Report
from nullrow.scores.declarations import ScoreDeclarations, declared
from nullrow.scores.published import mark_name_clashes, published_sources


@checks_arguments
def run(
    task: PathLike | LoadedTask,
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
    """Score models on a task, beside the task's controls.

    Parameters
    ----------
    task : str, path or LoadedTask
        A name from `list_tasks`, a task's folder, or a Hub dataset id. `:CONFIG` after it chooses a config.
    model : str, path, object, list or dict, optional
        A Hub id, a checkpoint's folder, an adapter's name or `.py` file, or an object with a method `embed` or `score`.
        A list compares several. "NAME=MODEL", or a dict of models by name, sets the name in the report. Without a
        model, the controls run alone.
    sources : path or list of paths, optional
        Folders that hold the task's source files, in place of downloads. On the command line this is `--from`.
    strategy : str, default "auto"
        How a model's outputs become scores: "masked", "causal", "probe" or "cosine". "auto" follows the task and model.
    device : str, default "auto"
        Such as "cpu", "cuda:1" or "mps". "auto" takes a GPU if there is one.
    dtype : {"float32", "bfloat16", "float16", "float64"}, default "float32"
        The precision of the model's weights.
    batch_size : int, optional
        How many sequences go in one batch. It is halved when memory runs out.
    window : int, optional
        The most tokens in one pass; usually 1,024.
    revision : str, optional
        A branch, tag or commit of the model's repo.
    trust_remote_code : bool, default False
        Whether to run the code that the model's repo ships.
    untrained : bool, optional
        Whether to add each model with random weights as a control. By default that is done for RNA.
    molecule : {"protein", "dna"}, optional
        For pairs of genes: what the model reads of a gene. By default its tokenizer decides.
    standardise : bool, default False
        For pairs of genes: whether to z-score each dimension within the genome before the cosine.
    rungs : int or list of int, optional
        For RNA structure: which of its three tests, called rungs 1, 2 and 3, to run. By default all.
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
        The models' and the controls' scores, with intervals, verdicts and findings.

    Examples
    --------
    The task `motif` is simulated and has a built-in model, so this downloads nothing.

    >>> import nullrow
    >>> report = nullrow.run("motif", "profile", views="all")
    >>> report.verdicts[0].verdict
    'above_controls'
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
        rungs=[rungs] if isinstance(rungs, int | str) else rungs or (),
    )
    evaluation = Evaluation("run", options, plan=plan, out=out)
    model_options = ModelOptions(
        strategy=strategy,
        device=device,
        dtype=dtype,
        batch_size=batch_size,
        window=window,
        revision=revision,
        trust_remote_code=trust_remote_code,
        molecule=molecule,
        standardise=standardise,
    )
    evaluation.settings = asdict(model_options)
    requests = requested_models(model, model_options)

    opened = opened_task(task, sources, with_sequences=bool(requests))
    kind = kind_of(opened.spec)
    for_models = {"--strategy": strategy != "auto", "--molecule": molecule, "--standardise": standardise}
    check_kind_options(opened.spec, options, for_models if requests else {})
    compared = published_sources(opened, several(published), paths(sources), non_commercial=non_commercial)
    built_in = [request for request in requests if request.is_among(kind.built_in_models)]
    evaluation.options = replace(evaluation.options, built_in_models=[request.model for request in built_in])
    models = load_models([request for request in requests if request not in built_in], model_options, opened.spec)
    if untrained is None:
        untrained = opened.spec.molecule == "rna"
    controls: list[ModelSource] = []
    if untrained:
        controls, evaluation.not_run = untrained_controls(models, seed)
    mark_name_clashes(compared, models)
    compared_sources = declared(compared, ScoreDeclarations(), kind.control_names(opened.spec))
    return evaluation.report(opened, [*models, *controls, *compared_sources])
