"""The modules whose predictions are no single scores."""

from collections.abc import Mapping
from typing import Any, ClassVar

import datasets
import pyarrow as pa

from nullrow.bio.letters import AMINO_ACIDS
from nullrow.core.settings import DEFAULT_RESAMPLES, check_options
from nullrow.core.study import Record
from nullrow.errors import InputError, listing, suggest
from nullrow.kinds.rna_structure.studies import chosen_rungs
from nullrow.modules import measure_itemwise
from nullrow.modules.arrow_metric import GROUPS, ArrowMetric
from nullrow.modules.measure import further_columns


class ItemwiseModule(ArrowMetric):
    defaults: ClassVar[dict[str, Any]]
    """Of the options, besides the seed and the resamples."""

    def _feature(self, name: str) -> Any:
        return datasets.Value("large_string")

    def _columns(self, given: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def _checked(self, options: Record) -> Record:
        raise NotImplementedError

    def _measure(self, table: pa.Table, options: Record) -> Record:
        raise NotImplementedError

    def add_batch(self, *, groups: Any = None, **given: Any) -> None:
        """Add items. A batch that is refused changes nothing."""
        if set(given) != set(self.declared) or any(values is None for values in given.values()):
            raise InputError(f"A batch holds {listing(self.declared)}, and may hold groups. Pass options to compute.")
        self._write(self._columns(given) | further_columns(groups, None, {}))

    def add(self, **item: Any) -> None:
        """Add one item. Its keywords may be singular."""
        self.add_batch(**{name.removesuffix("s") + "s": [value] for name, value in item.items()})

    def compute(self, **keywords: Any) -> Record | None:
        """Measure the given items and those added before. Processes other than the first get None."""
        batch = {name: keywords.pop(name) for name in (*self.declared, GROUPS) if name in keywords}
        options = {"seed": 0, "resamples": DEFAULT_RESAMPLES, **self.defaults}
        for name in keywords.keys() - options.keys():
            raise InputError(f"There is no option {name!r}. {suggest(name, [*options, *self.declared, GROUPS])}")
        options = self._checked(options | keywords)
        check_options(seed=options["seed"], n_resamples=options["resamples"])
        if any(values is not None for values in batch.values()):
            self.add_batch(**batch)
        table = self._gathered()
        if table is not None and not len(table):
            raise InputError("There is no item. Give at least one, to compute or to add_batch.")
        return None if table is None else self._measure(table, options)


class StructureModule(ItemwiseModule):
    declared = ("predictions", "references", "sequences")
    defaults: ClassVar[dict[str, Any]] = {"rungs": ()}
    inputs = """
Args:
    predictions: for each family, an array whose [i, k, layer] is the cosine distance between the wild type's embedding
        of nucleotide k and that of the mutant with base i swapped for its complement. None is a skipped family.
    references: each family's structure, in dot-bracket or WUSS.
    sequences: each family's sequence.
    groups: optional, for families that are relatives. Intervals resample whole groups.
    rungs: which to run, such as [1, 2]; by default all three.
    seed, resamples: fix the nulls and the intervals (0 and 1,000).
Returns:
    The calibrated view's numbers under their metrics' names, with grade, families, population, rows and controls (of
    both views), coverage, findings, differences, verdict, known_misses, notes and version. A family is named by its
    place, from 0.
"""

    def _feature(self, name: str) -> Any:
        # `evaluate` hands over Arrow tables only where no column is a list.
        return datasets.Value("large_binary") if name == "predictions" else super()._feature(name)

    def _columns(self, given: Mapping[str, Any]) -> dict[str, Any]:
        sequences = measure_itemwise.texts(given["sequences"], "sequences")
        return {
            "predictions": measure_itemwise.flat_distances(given["predictions"], sequences),
            "references": measure_itemwise.texts(given["references"], "references"),
            "sequences": sequences,
        }

    def _checked(self, options: Record) -> Record:
        return options | {"rungs": chosen_rungs(options["rungs"])}

    def _measure(self, table: pa.Table, options: Record) -> Record:
        return measure_itemwise.structures(table, **options)


class MotifModule(ItemwiseModule):
    defaults: ClassVar[dict[str, Any]] = {"alphabet": AMINO_ACIDS, "training_sequences": None}
    inputs = """
Args:
    predictions: for each masked position, the guessed letter. Several letters are a tie; None is unscored.
    references: the true letter of each position.
    groups: optional, such as each position's sequence. Intervals resample whole groups.
    alphabet: the possible letters; by default the 20 amino acids.
    training_sequences: optional; they give the control `background`.
    seed, resamples: fix the random control and the intervals (0 and 1,000).
Returns:
    motif_recovery, with population, rows, controls, coverage, findings, differences, verdict, known_misses,
    resampling_unit and version.
"""

    def _columns(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: measure_itemwise.letters(given[name], name, single=name == "references") for name in self.declared
        }

    def _checked(self, options: Record) -> Record:
        alphabet, training = options["alphabet"], options["training_sequences"]
        if not (isinstance(alphabet, str) and alphabet.isalpha() and len(set(alphabet.upper())) == len(alphabet) > 1):
            raise InputError(f"The alphabet {alphabet!r} must be text with each of its letters once, like 'ACGT'.")
        training = None if training is None else measure_itemwise.texts(training, "training_sequences")
        return options | {"alphabet": alphabet.upper(), "training_sequences": training}

    def _measure(self, table: pa.Table, options: Record) -> Record:
        return measure_itemwise.motifs(table, **options)
