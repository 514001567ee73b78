"""A task of pairs as one study a view, with a part for each data set and genome."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from nullrow.core.study import WHOLE, AnalysisSettings, Items, Part, Scores, SharedDraws, Study, Suite
from nullrow.errors import InputError, listing, suggest
from nullrow.io.cells import flags
from nullrow.kinds.pairs import controls
from nullrow.kinds.pairs.designs import DESIGNS, Position, fault
from nullrow.kinds.ranking import Assembly, Score, with_universal_controls
from nullrow.progress import in_threads
from nullrow.stats.metrics import METRICS
from nullrow.stats.resampling import usable_cores
from nullrow.tasks.spec import PairSpec
from nullrow.tasks.task_input import TaskInput

_GENE_COLUMNS = ("accession", "gene_a", "gene_b")


@dataclass
class _Place:
    """The rows of one data set in one genome."""

    name: str
    data_set: str
    rows: np.ndarray
    draws: SharedDraws
    kind: str | None
    subsets: list[str]


@dataclass
class PairAssembly(Assembly):
    task_input: TaskInput = field(init=False)
    _views: dict[str, np.ndarray] = field(init=False)
    _position: Position = field(init=False)
    _blocks: list[pa.Array] = field(init=False)
    _kept: np.ndarray | bool = True
    _matches: dict[tuple[str, bool | str], np.ndarray] = field(default_factory=dict)

    @property
    def layout(self) -> PairSpec:
        [config] = self.task.spec.configs.values()
        assert config.pairs
        return config.pairs

    def studies(self, score: Score) -> list[Study]:
        if len(self.task.spec.configs) > 1:
            raise InputError(f"The configs of {self.task.spec.name} have different designs. Run one at a time.")
        deciding = [name for name in controls.METRICS if not METRICS[name].inputs]
        if self.primary not in deciding:
            raise InputError(f"Pairs have no verdict on {self.primary}. Choose from: {listing(deciding)}.")
        if self.options.capacity:
            raise InputError(
                "Out-of-fold scores cannot be pooled into one selection, so pairs have no --capacity. Drop it."
            )
        [whole], _ = self.parts(score)
        places, at, fold = list(self._places()), self._position, self.task_input.codes("fold")
        if not fold.any():
            raise InputError(
                f"All items of {self.task.spec.name} lie in one fold, so position cannot be fitted. Give at least two."
            )
        genes = self._genes()
        others = [name for name in controls.METRICS if name != self.primary]
        unit = next(iter(self.task.spec.configs.values())).resampling_unit
        settings = AnalysisSettings(
            [self.primary, *others],
            self.primary,
            seed=self.options.seed,
            n_resamples=self.options.n_resamples,
            resampling_unit=unit,
        )

        def view_part(member: tuple[_Place, np.ndarray, np.ndarray]) -> Part:
            place, rows, labels = member
            part = self._view_part(whole, place, rows, labels, genes)
            [part] = with_universal_controls([part], [np.zeros(0)], seed=self.options.seed, partial=partial)
            own = {column: values[rows] for column, values in at.items()}
            return controls.PositionModel(
                part, DESIGNS[self.layout.design], own, fold[rows], self.layout.train_share, self.primary == "gain"
            ).completed()

        studies = []
        for view, chosen in self._views.items():
            labels, partial = (
                self._labels(view),
                {model.name for model in whole.models_and_combinations if not model.scored[chosen].all()},
            )
            members = [(place, rows, labels) for place in places if len(rows := place.rows[chosen[place.rows]])]
            with threadpool_limits(1):
                parts = in_threads(view_part, members, f"Fitting position ({view})", usable_cores())
            means = self._means([place for place, *_ in members], parts) if len(parts) > 1 else {}
            studies.append(Study(parts, settings, means.pop(WHOLE, None), view, means))
        return studies

    def _restricted(self, task_input: TaskInput, kept: np.ndarray) -> TaskInput:
        """Every view is narrowed later. The other pairs still serve to train a probe and to count degrees."""
        self._kept = kept
        return task_input

    def _prepare(self, task_input: TaskInput, items: Items, earlier: list[Part]) -> None:
        self.task_input, self._blocks = task_input, [task_input.columns.raw(column) for column in self.layout.blocks]
        self._views, self._position = self._find_views(), self._read_position()

    def _controls(self, task_input: TaskInput) -> list[Scores]:
        """They are fitted later, for each view and data set."""
        return []

    def _labels(self, view: str) -> np.ndarray:
        column, withheld = self.layout.views[view].label, self.task_input.withheld
        return (
            withheld[column].cast(pa.float64()).to_numpy()
            if column in withheld.column_names
            else np.full(len(withheld), np.nan)
        )

    def _matching(self, conditions: dict[str, bool | str]) -> np.ndarray:
        columns, rows = self.task_input.columns, np.ones(len(self.task_input), bool)
        for column, value in conditions.items():
            if (column, value) not in self._matches:
                is_flag = isinstance(value, bool)
                self._matches[column, value] = (
                    columns.numbers(column) == value if is_flag else flags(pc.equal(columns.text(column), value))
                )
            rows &= self._matches[column, value]
        return rows

    def _find_views(self) -> dict[str, np.ndarray]:
        """Each view's rows, as a mask."""
        known, asked = self.layout.views, list(dict.fromkeys(self.options.views))
        for view in (view for view in asked if view not in known):
            raise InputError(f"{self.task_input.name} has no view {view!r}. {suggest(view, known)}")
        found = {}
        for view in [view for view in known if not asked or view in asked]:
            why = f"No item has the label {known[view].label!r} in it. {self.layout.join}".strip()
            if (chosen := self._matching(known[view].where) & self._kept & ~np.isnan(self._labels(view))).any():
                found[view] = chosen
            elif asked or not found:
                raise InputError(
                    f"The view {view} of {self.task.spec.name}:{self.task_input.name} cannot be run. {why}"
                )
            else:
                self.not_run[f"view {view}"] = why
        return found

    def _read_position(self) -> Position:
        columns = self.task_input.columns
        extra = ["genes_apart"] if self.layout.design == "adjacent" and columns.find("genes_apart") else []
        at = {column: columns.numbers(column) for column in (*DESIGNS[self.layout.design].columns, *extra)}
        for column, values in at.items():
            if found := fault(column, values):
                columns.refuse(column, *found)
        return at

    def _genes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A number for each item's two genes, where `degree` applies."""
        if self.layout.design != "pair":
            return None
        if lacking := [column for column in _GENE_COLUMNS if not self.task_input.has(column)]:
            self.not_run[controls.DEGREE] = f"The items lack {listing(lacking)}."
            return None
        first, second = (self.task_input.whole_numbers(column) for column in _GENE_COLUMNS[1:])
        offset = self.task_input.codes("accession").astype(np.int64) * (int(max(first.max(), second.max())) + 1)
        return offset + first, offset + second

    def _places(self) -> Iterator[_Place]:
        task_input, layout = self.task_input, self.layout
        data_set = task_input.codes(layout.data_set)
        genome = task_input.codes(layout.genome) if layout.genome else np.zeros(len(task_input), int)
        blocks = self._blocks
        subsets = {name: self._matching(conditions) for name, conditions in layout.subsets.items()}
        draws: dict[int, SharedDraws] = {}
        groups = pd.Series(data_set).groupby([data_set, genome]).indices
        for (set_code, genome_code), rows in sorted(groups.items()):

            def cell(column: str | None, row: int = rows[0]) -> str:
                return str(task_input.table[column][row].as_py()) if column else ""

            if genome_code not in draws:
                units = pa.concat_arrays(
                    [pc.unique(column.filter(genome == genome_code)).cast(blocks[0].type) for column in blocks]
                )
                draws[genome_code] = SharedDraws(cell(layout.genome), pc.unique(units).sort().to_pylist())
            name, alone = cell(layout.data_set), sum(code == set_code for code, _ in groups) == 1
            inside = [subset for subset, matches in subsets.items() if matches[rows].all()]
            yield _Place(
                name if alone else f"{name}/{cell(layout.genome)}",
                name,
                rows,
                draws[genome_code],
                cell(layout.classes) or None,
                inside,
            )

    def _view_part(
        self,
        whole: Part,
        place: _Place,
        rows: np.ndarray,
        labels: np.ndarray,
        genes: tuple[np.ndarray, np.ndarray] | None,
    ) -> Part:
        part, label = whole.take(rows), labels[rows]
        blocks = block_pairs(*(column.take(rows) for column in self._blocks))
        own_controls: list[Scores] = []
        if genes:
            degree = controls.degree(genes[0][place.rows], genes[1][place.rows], labels[place.rows])
            own_controls.append(degree.take(np.searchsorted(place.rows, rows)))
        items = replace(part.items, label=label, binary_label=label, groups=blocks)
        return Part(place.name, items, [*part.scorers, *own_controls], draws=place.draws)

    def _means(self, places: list[_Place], parts: list[Part]) -> dict[str, Suite]:
        """Genomes are averaged within their data set first. Who is in a mean depends on the labels alone."""
        layout = self.layout
        positives = {place.name: int(part.items.label.sum()) for place, part in zip(places, parts, strict=True)}
        usable = [place for place, part in zip(places, parts, strict=True) if np.ptp(part.items.label)]
        large = [
            place
            for place in usable
            if sum(positives[other.name] for other in usable if other.data_set == place.data_set)
            >= layout.least_positives
        ]
        overall = [place for place in large if place.kind not in layout.classes_left_out]
        members = {WHOLE: overall} | {
            name: [place for place in overall if name in place.subsets] for name in layout.subsets
        }
        members |= {
            kind: [place for place in large if place.kind == kind]
            for kind in sorted({place.kind or "" for place in large} - {""})
        }
        members |= {
            place.data_set: [each for each in usable if each.data_set == place.data_set]
            for place in usable
            if place.name != place.data_set
        }
        rule = f"the mean over each {layout.data_set} with both classes"
        rule += f" and at least {layout.least_positives} positives" if layout.least_positives > 1 else ""
        rule += f", outside the class {listing(layout.classes_left_out)}" if layout.classes_left_out else ""
        if left_out := [place.name for place in places if all(place is not each for each in overall)]:
            rule += f". Not in the overall mean: {listing(left_out)}"
        return {
            # A class can share its name with its only data set.
            f"class={name}" if name in positives else name: Suite(
                rule, {place.name: [place.data_set] for place in group}
            )
            for name, group in members.items()
            if group
        }


def block_pairs(first: pa.Array, second: pa.Array) -> pa.ListArray:
    """`Items.groups` for pairs: two blocks, or one where both genes lie in it."""
    second = second.cast(first.type)
    two = flags(pc.not_equal(first, second))
    order = np.column_stack([np.arange(len(two)), len(two) + np.arange(len(two))])[
        np.column_stack([np.ones_like(two), two])
    ]
    return pa.ListArray.from_arrays(
        np.r_[0, np.cumsum(1 + two)].astype(np.int32), pa.concat_arrays([first, second]).take(order)
    )
