"""`list_tasks` and `load_task`: see which tasks there are, and what one holds."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import pandas as pd

from nullrow.api.arguments import PathLike, paths
from nullrow.bio.splits import SPLITS
from nullrow.core.arguments import checks_arguments
from nullrow.errors import InputError, listing, suggest
from nullrow.io.reading import read_text
from nullrow.report.blocks import Folded, Medium, Paragraph, Preformatted, Remarks, Section, TextTable
from nullrow.report.display import Displayable
from nullrow.tasks.opening import built_in_folders, built_in_specs, open_task
from nullrow.tasks.spec import Task, TaskSpec


@dataclass(frozen=True)
class TaskInfo:
    """What a task is, without its data.

    Attributes
    ----------
    name : str
        What `run`, `score` and `load_task` call it.
    title : str
        What was measured, in a line.
    kind : str
        "table", "sequences", "variants", "pairs", "structures" or "families".
    molecule : str or None
        "protein", "dna" or "rna". A table has none, and pairs of genes have two.
    label : str
        What the label means.
    primary_metric : str
        The metric that decides verdicts.
    controls : list of str
        The task's own controls. Every task also has `constant` and `random`.
    size : str
        How large it is, in words.
    licence : str
        The licence of its data.
    citation : str
        Whom to cite.
    description : str
        The task's card, in Markdown.

    Examples
    --------
    >>> import nullrow
    >>> nullrow.list_tasks()["amyloid"].controls
    ['mutation_count', 'blosum62']
    """

    name: str
    title: str
    kind: str
    molecule: str | None
    label: str
    primary_metric: str
    controls: list[str]
    size: str
    licence: str
    citation: str
    description: str = field(repr=False)


def _task_info(spec: TaskSpec, card: str) -> TaskInfo:
    names = [each.name for each in fields(TaskInfo) if each.name != "description"]
    return TaskInfo(**spec.model_dump(include=set(names)), description=card)


class TaskList(Displayable):
    """The built-in tasks. A loop gives each one's `TaskInfo`, and so does its name or its place in square brackets.

    Parameters
    ----------
    specs : list
        The tasks' specs. `list_tasks` makes this object; it is not made directly.

    Examples
    --------
    >>> import nullrow
    >>> tasks = nullrow.list_tasks()
    >>> "proteingym" in tasks, [task.name for task in tasks if task.kind == "structures"]
    (True, ['rna_structure'])
    """

    def __init__(self, specs: list[TaskSpec]) -> None:
        self._specs = specs
        folders = built_in_folders()
        self._tasks = {spec.name: _task_info(spec, read_text(folders[spec.name] / "README.md")) for spec in specs}

    def __iter__(self) -> Iterator[TaskInfo]:
        return iter(self._tasks.values())

    def __len__(self) -> int:
        return len(self._tasks)

    def __contains__(self, task: object) -> bool:
        return task in self._tasks.values() if isinstance(task, TaskInfo) else task in self._tasks

    def __getitem__(self, task: str | int) -> TaskInfo:
        if not isinstance(task, str):
            return list(self)[task]
        if task not in self._tasks:
            raise InputError(f"There is no built-in task {task!r}. {suggest(task, self._tasks)}")
        return self._tasks[task]

    def to_frame(self) -> pd.DataFrame:
        """Return the tasks as a data frame.

        Returns
        -------
        pandas.DataFrame
            A row for each task, and a column for each attribute of `TaskInfo`.

        Examples
        --------
        >>> import nullrow
        >>> nullrow.list_tasks().to_frame().query("name == 'mfass'")["molecule"].item()
        'dna'
        """
        return pd.DataFrame([asdict(task) for task in self])

    def _sections(self, medium: Medium) -> list[Section]:
        lines = []
        for spec in self._specs:
            sharing = "" if spec.redistributable else "; its rows are never uploaded"
            lines.append(
                (spec.name, f"{spec.title}. {spec.size}; {spec.molecule or spec.kind}; {spec.primary_metric}.")
            )
            lines.append(("", f"Licence: {spec.licence}{sharing}."))
        return [Section("", [Remarks(lines)])]


def list_tasks() -> TaskList:
    """List the built-in tasks. Nothing is downloaded.

    Returns
    -------
    TaskList
        Each task's name, size, licence and description.

    Examples
    --------
    >>> import nullrow
    >>> nullrow.list_tasks()["amyloid"].primary_metric
    'spearman'
    """
    return TaskList(built_in_specs())


class LoadedTask(Displayable):
    """A task with its data. `run`, `score` and `pick` take it in place of a name.

    `len(task)` is its number of rows, and `task["sequence"]` is one column of `to_frame()`.

    Parameters
    ----------
    task : Task
        The opened task. `load_task` and `build` make this object; it is not made directly.

    Attributes
    ----------
    name : str
        The task's name.
    description : str
        The task's card, in Markdown.
    info : TaskInfo
        What its label means, its metric, controls, licence and citation.
    configs : list of str
        The chosen configs. A config is one data set of a task, such as one assay.
    notes : list of str
        What was noted while it was built, such as rows that were left out.

    Examples
    --------
    >>> import nullrow
    >>> task = nullrow.load_task("motif")
    >>> len(task), task.info.primary_metric, int((task["split"] == "test").sum())
    (800, 'motif_recovery', 200)
    """

    name: str
    description: str
    info: TaskInfo
    configs: list[str]
    notes: list[str]

    def __init__(self, task: Task) -> None:
        self._task = task
        self.name = task.spec.name
        self.description = task.card
        self.info = _task_info(task.spec, task.card)
        self.configs = list(task.spec.configs)
        self.notes = task.notes

    def __len__(self) -> int:
        return sum(sum(self._sizes(config).values()) for config in self.configs)

    def __getitem__(self, column: str) -> pd.Series:
        frame = self.to_frame()
        if column not in frame:
            raise InputError(f"{self.name} has no column {column!r}. {suggest(str(column), frame.columns)}")
        return frame[column]

    @checks_arguments
    def to_frame(self, config: str | None = None) -> pd.DataFrame:
        """Return the task's rows, with their labels.

        Parameters
        ----------
        config : str, optional
            One of `configs`. By default the rows of all, with the further column `config` if there are several.

        Returns
        -------
        pandas.DataFrame
            The columns `item_id`, `split` and `label`, and whichever the task has of `sequence`, `mutant`, `reference`
            and `group`. Add a column `score`, and `nullrow.score` takes the frame as it is.

        Examples
        --------
        >>> import nullrow
        >>> nullrow.build({"id": ["a", "b", "c"], "y": [0.5, 2.0, 1.5]}, label="y", out="my_task").to_frame()
          item_id  label split
        0       a    0.5  test
        1       b    2.0  test
        2       c    1.5  test
        """
        if config is not None or len(self.configs) == 1:
            return self._task.load(self._config(config)).to_pandas()
        frames = [self._task.load(name).to_pandas().assign(config=name) for name in self.configs]
        return pd.concat(frames, ignore_index=True)

    @checks_arguments
    def genes(self, config: str | None = None) -> pd.DataFrame:
        """Return the genes that a task of pairs points to, with their sequences.

        Parameters
        ----------
        config : str, optional
            One of `configs`. By default the first.

        Returns
        -------
        pandas.DataFrame
            A row for each gene, with `accession`, `gene_index`, and `dna` or `protein`. Other tasks give no rows.

        Examples
        --------
        >>> import nullrow
        >>> nullrow.load_task("motif").genes().empty
        True
        """
        genes = self._task.genes(self._config(config))
        return pd.DataFrame() if genes is None else genes.to_pandas()

    def _config(self, name: str | None) -> str:
        if name is not None and name not in self.configs:
            raise InputError(f"{self.name} was loaded without a config {name!r}. {suggest(name, self.configs)}")
        return name or self.configs[0]

    def _sizes(self, config: str) -> Mapping[Any, int]:
        """Return the number of rows in each split. A task that was never stored has not counted them."""
        return self._task.spec.configs[config].rows or Counter(self._task.load(config)["split"].to_pylist())

    def _sections(self, medium: Medium) -> list[Section]:
        info, rows = self.info, []
        for name, config in self._task.spec.configs.items():
            sizes = self._sizes(name)
            rows.append([name, *(f"{sizes.get(split, 0):,}" for split in SPLITS), config.resampling_unit])
        notes = list(self.notes)
        if missing := self._task.missing:
            notes.append(f"Not under --from: {listing(missing, len(missing))}.")
        facts = {
            "label means": info.label,
            "metric": info.primary_metric,
            "licence": info.licence,
            "cite": info.citation,
        }
        heading = Paragraph(f"{self.name}: {info.title}" if info.title else self.name, "title")
        return [
            Section("", [heading, Remarks([(tag, text) for tag, text in facts.items() if text])]),
            Section("", [TextTable(["Config", "Train", "Validation", "Test", "Resampling unit"], rows, (0, 4))]),
            Section("", [*map(Paragraph, notes), Folded("Description", [Preformatted(self.description)])]),
        ]


@checks_arguments
def load_task(task: PathLike, *, sources: PathLike | Sequence[PathLike] = ()) -> LoadedTask:
    """Load a task's items, labels and sequences, such as to score them with your own code.

    A built-in task is downloaded and built on first use, and then kept in the cache.

    Parameters
    ----------
    task : str or path
        A name from `list_tasks`, a task's folder, or a Hub dataset id. `:CONFIG` after it chooses a config.
    sources : path or list of paths, optional
        Folders that hold the task's source files, in place of downloads. On the command line this is `--from`.

    Returns
    -------
    LoadedTask
        The task's description, and its rows through `to_frame`.

    Examples
    --------
    >>> import nullrow
    >>> rows = nullrow.load_task("motif").to_frame()
    >>> rows["family"].nunique()
    5
    """
    return LoadedTask(opened_task(task, sources))


def opened_task(
    task: PathLike | LoadedTask, sources: PathLike | Sequence[PathLike] = (), *, with_sequences: bool = True
) -> Task:
    """Return the task that an argument names, or that it holds."""
    if isinstance(task, LoadedTask):
        return task._task
    if not isinstance(task, str | os.PathLike):
        raise InputError(
            f"A task is a name, a folder, or what load_task returns; not a {type(task).__name__}. For a table of your "
            "own, use nullrow.audit or nullrow.build."
        )
    return open_task(task, paths(sources), with_sequences=with_sequences)
