"""A task of pairs as one study for each view, with a part for each data set and genome."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from nullrow.analysis.shortcuts import POSITION
from nullrow.controls.pairs import METRICS as PAIR_METRICS
from nullrow.controls.universal import with_universal_controls
from nullrow.core.options import StudyOptions
from nullrow.core.scores import Scores
from nullrow.core.settings import AnalysisSettings
from nullrow.core.study import WHOLE, Part, Record, SharedDraws, Study
from nullrow.errors import InputError, listing, suggest
from nullrow.io.cells import as_mask
from nullrow.kinds.base import TaskStudies
from nullrow.kinds.pairs import controls
from nullrow.kinds.pairs.designs import DESIGNS, Position, first_invalid_value
from nullrow.kinds.pairs.inputs import GENE_COLUMNS, PairInput
from nullrow.kinds.pairs.means import Place, means_over_places
from nullrow.kinds.parts import PartBuilder
from nullrow.progress import in_threads
from nullrow.scores.source import ScoreSource
from nullrow.stats.metrics import METRICS
from nullrow.stats.resampling import usable_cores
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.filters import Filter, parse_conditions
from nullrow.tasks.inspection import conflicting_pairs
from nullrow.tasks.spec import Task
from nullrow.tasks.task_input import LoadedConfig, load_config


class PairStudies:
    """Scores all pairs once. Each view then takes its own pairs and labels, and fits its own controls."""

    def __init__(self, task: Task, options: StudyOptions) -> None:
        """Read and check all that can be before a model runs."""
        self.task = task
        self.options = options
        self._builder = PartBuilder(task, options, controls=lambda _: [])
        self._check_options()
        [config] = task.spec.configs
        loaded = load_config(task, config, seed=options.seed)
        self.task_input = PairInput.of(loaded, task.genes(config))
        self.pair_spec = self.task_input.pairs
        self._label_columns = loaded.labels
        # `--where` narrows each view. The other pairs still serve to train a probe and to count degrees.
        self._kept = np.ones(len(self.task_input), bool)
        if options.where:
            chosen = Filter(parse_conditions(options.where))
            self._kept = chosen.keeps(self.task_input)
            chosen.check()
        self._matches: dict[tuple[str, bool | str], np.ndarray] = {}
        self._blocks = [self.task_input.columns.raw(column) for column in self.pair_spec.blocks]
        self._views = self._find_views()
        self._position = self._read_position()
        self._fold = self.task_input.codes("fold")
        if not self._fold.any():
            raise InputError(
                f"All items of {task.spec.name} lie in one fold, so position cannot be fitted. Give at least two."
            )

    def _check_options(self) -> None:
        spec, primary = self.task.spec, self._builder.primary.name
        if len(spec.configs) > 1:
            raise InputError(f"The configs of {spec.name} have different designs. Run one at a time.")
        deciding = [name for name in PAIR_METRICS if not METRICS[name].inputs]
        if primary not in deciding:
            raise InputError(f"Pairs have no verdict on {primary}. Choose from: {listing(deciding)}.")
        if POSITION in (Breakdown.parse(text).column for text in (*spec.hold, *self.options.hold)):
            raise InputError("Gene pairs always hold position fixed. To let that decide, pass --primary auroc_within.")

    def build(self, sources: Sequence[ScoreSource]) -> TaskStudies:
        """Return the study of each view that has labels."""
        self._builder.add(LoadedConfig(self.task_input, self._label_columns), sources)
        [whole] = self._builder.finish()
        primary = self._builder.primary.name
        settings = AnalysisSettings(
            metrics=[primary, *(name for name in PAIR_METRICS if name != primary)],
            primary_metric=primary,
            seed=self.options.seed,
            n_resamples=self.options.n_resamples,
            resampling_unit=self.task.spec.configs[self.task_input.name].resampling_unit,
        )
        places, genes = list(self._places()), self._genes()
        studies = [self._study(view, whole, places, genes, settings) for view in self._views]
        findings = [*self._builder.findings, *self._conflicting_pairs()]
        return TaskStudies([replace(studies[0], findings=findings), *studies[1:]], self._builder.not_run)

    def _study(
        self,
        view: str,
        whole: Part,
        places: list[Place],
        genes: tuple[np.ndarray, np.ndarray] | None,
        settings: AnalysisSettings,
    ) -> Study:
        in_view, labels = self._views[view], self._labels(view)
        incomplete = {model.name for model in whole.models if not model.scored[in_view].all()}
        places = [place for place in places if in_view[place.rows].any()]

        def with_controls(place: Place) -> Part:
            rows = place.rows[in_view[place.rows]]
            part = self._view_part(whole, place, rows, labels, genes)
            [part] = with_universal_controls([part], [np.zeros(0)], seed=settings.seed, incomplete=incomplete)
            position_model = controls.PositionModel(
                part,
                DESIGNS[self.pair_spec.design],
                {column: values[rows] for column, values in self._position.items()},
                self._fold[rows],
                train_share=self.pair_spec.train_share,
                gain_for_controls=settings.primary_metric == "gain",
            )
            return position_model.completed()

        with threadpool_limits(1):
            parts = in_threads(with_controls, places, f"Fitting position ({view})", usable_cores())
        means = means_over_places(self.pair_spec, places, parts) if len(parts) > 1 else {}
        suite = means.pop(WHOLE, None)
        return Study(parts, settings, suite=suite, view=view, means=means, kind=self.task.spec.kind)

    def _conflicting_pairs(self) -> Iterable[Record]:
        task_input, columns = self.task_input, self.task_input.columns
        if not task_input.names_genes or not (columns.numbers("gene_a") > columns.numbers("gene_b")).any():
            return []
        place = (task_input.codes(self.pair_spec.data_set).astype(np.int64) << 32) + task_input.codes("accession")
        first, second = task_input.whole_numbers("gene_a"), task_input.whole_numbers("gene_b")
        partners = pd.DataFrame({"place": place, "first": first, "second": second})
        return conflicting_pairs(task_input, partners, self._label_columns["label"])

    def _labels(self, view: str) -> np.ndarray:
        """Return each pair's label in one view, or NaN."""
        column, labels = self.pair_spec.views[view].label, self._label_columns
        return (
            labels[column].cast(pa.float64()).to_numpy()
            if column in labels.column_names
            else np.full(len(labels), np.nan)
        )

    def _matching(self, conditions: dict[str, bool | str]) -> np.ndarray:
        """Return which pairs have these values in these columns."""
        columns, rows = self.task_input.columns, np.ones(len(self.task_input), bool)
        for column, value in conditions.items():
            if (column, value) not in self._matches:
                is_flag = isinstance(value, bool)
                self._matches[column, value] = (
                    columns.numbers(column) == value if is_flag else as_mask(pc.equal(columns.text(column), value))
                )
            rows &= self._matches[column, value]
        return rows

    def _find_views(self) -> dict[str, np.ndarray]:
        """Return the pairs of each view that is run, as a flag for each row."""
        known, asked = self.pair_spec.views, list(dict.fromkeys(self.options.views))
        for view in asked:
            if view not in known:
                raise InputError(f"{self.task_input.name} has no view {view!r}. {suggest(view, known)}")
        found = {}
        for view in [view for view in known if not asked or view in asked]:
            why = f"No item has the label {known[view].label!r} in it. {self.pair_spec.join}".strip()
            if (chosen := self._matching(known[view].where) & self._kept & ~np.isnan(self._labels(view))).any():
                found[view] = chosen
            elif asked or not found:
                raise InputError(
                    f"The view {view} of {self.task.spec.name}:{self.task_input.name} cannot be run. {why}"
                )
            else:
                self._builder.not_run[f"view {view}"] = why
        return found

    def _read_position(self) -> Position:
        """Return the columns that say where each pair lies."""
        columns = self.task_input.columns
        extra = ["genes_apart"] if self.pair_spec.design == "adjacent" and columns.find("genes_apart") else []
        at = {column: columns.numbers(column) for column in (*DESIGNS[self.pair_spec.design].columns, *extra)}
        for column, values in at.items():
            if found := first_invalid_value(column, values):
                columns.refuse(column, *found)
        return at

    def _genes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return a number for each pair's two genes, where the control `degree` applies."""
        if self.pair_spec.design != "pair":
            return None
        if lacking := [column for column in GENE_COLUMNS if not self.task_input.has(column)]:
            self._builder.not_run[controls.DEGREE] = f"The items lack {listing(lacking)}."
            return None
        first, second = (self.task_input.whole_numbers(column) for column in GENE_COLUMNS[1:])
        offset = self.task_input.codes("accession").astype(np.int64) * (int(max(first.max(), second.max())) + 1)
        return offset + first, offset + second

    def _places(self) -> Iterator[Place]:
        """Yield the rows of each data set in each genome. Those of one genome are resampled together."""
        task_input, pair_spec = self.task_input, self.pair_spec
        data_set = task_input.codes(pair_spec.data_set)
        genome = task_input.codes(pair_spec.genome) if pair_spec.genome else np.zeros(len(task_input), int)
        blocks = self._blocks
        subsets = {name: self._matching(conditions) for name, conditions in pair_spec.subsets.items()}
        draws: dict[int, SharedDraws] = {}
        groups = pd.Series(data_set).groupby([data_set, genome]).indices
        for (set_code, genome_code), rows in sorted(groups.items()):

            def cell(column: str | None, row: int = rows[0]) -> str:
                return str(task_input.table[column][row].as_py()) if column else ""

            if genome_code not in draws:
                units = pa.concat_arrays(
                    [pc.unique(column.filter(genome == genome_code)).cast(blocks[0].type) for column in blocks]
                )
                draws[genome_code] = SharedDraws(cell(pair_spec.genome), pc.unique(units).sort().to_pylist())
            name, alone = cell(pair_spec.data_set), sum(code == set_code for code, _ in groups) == 1
            inside = [subset for subset, matches in subsets.items() if matches[rows].all()]
            yield Place(
                name if alone else f"{name}/{cell(pair_spec.genome)}",
                name,
                rows,
                draws[genome_code],
                cell(pair_spec.classes) or None,
                inside,
            )

    def _view_part(
        self,
        whole: Part,
        place: Place,
        rows: np.ndarray,
        labels: np.ndarray,
        genes: tuple[np.ndarray, np.ndarray] | None,
    ) -> Part:
        """Return one place's pairs in one view, with that view's labels and the control `degree`."""
        part, label = whole.take(rows), labels[rows]
        blocks = block_pairs(*(column.take(rows) for column in self._blocks))
        own_controls: list[Scores] = []
        if genes:
            degree = controls.degree(genes[0][place.rows], genes[1][place.rows], labels[place.rows])
            own_controls.append(degree.take(np.searchsorted(place.rows, rows)))
        items = replace(part.items, label=label, binary_label=label, groups=blocks)
        return Part(place.name, items, [*part.scorers, *own_controls], draws=place.draws)


def block_pairs(first: pa.Array, second: pa.Array) -> pa.ListArray:
    """Return `Items.groups` for pairs: two blocks, or one where both genes lie in it."""
    second = second.cast(first.type)
    two = as_mask(pc.not_equal(first, second))
    order = np.column_stack([np.arange(len(two)), len(two) + np.arange(len(two))])[
        np.column_stack([np.ones_like(two), two])
    ]
    return pa.ListArray.from_arrays(
        np.r_[0, np.cumsum(1 + two)].astype(np.int32), pa.concat_arrays([first, second]).take(order)
    )
