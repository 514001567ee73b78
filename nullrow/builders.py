"""All that a task's builder may import from nullrow. The rest of the package can then change without touching it.

A builder is the `builder.py` of a folder in `datasets_scripts/`. docs/contributing.md shows how to write one.
"""

from nullrow.analysis.supervision import LEAK_IDENTITY
from nullrow.bio import letters, splits
from nullrow.bio.genomes.annotation import Genome, read_genome
from nullrow.bio.genomes.gene_tables import read_genes
from nullrow.bio.similarity import SequenceIndex
from nullrow.bio.variants import Substitutions, consensus
from nullrow.core.items import text_array
from nullrow.errors import InputError, counted, listing
from nullrow.io.alignments import Alignment, read_alignments
from nullrow.io.cells import as_mask, is_missing
from nullrow.io.grids import Grid
from nullrow.io.reading import read_text
from nullrow.io.tables import Table, stem
from nullrow.kinds.motifs import profiles
from nullrow.kinds.pairs.building import elements, interactions, operons, prokaryotes, regulondb
from nullrow.kinds.pairs.building.relatedness import read_relatedness
from nullrow.kinds.pairs.controls import N_FOLDS, hashed_folds, pair_keys
from nullrow.kinds.pairs.spec import PairSpec, ViewSpec
from nullrow.kinds.rna_structure.building import own_panel, panel
from nullrow.kinds.rna_structure.formats import SUFFIXES, StructureRecord
from nullrow.scores.vcf import locus
from nullrow.stats.hashing import seed_sequence
from nullrow.tasks.building import BuiltConfig, Recipe, UserFiles, distinct_names, row_ids
from nullrow.tasks.sources import Source, SourceFile, SourceFinder
from nullrow.tasks.spec import StatedFinding, SuiteSpec

__all__ = [  # noqa: RUF022 - They are grouped by what they are for.
    # What a builder is given, and what it returns.
    "Recipe",
    "Source",
    "SourceFile",
    "SourceFinder",
    "UserFiles",
    "BuiltConfig",
    "StatedFinding",
    "SuiteSpec",
    "InputError",
    "counted",
    "listing",
    # Tables and ids.
    "Table",
    "Grid",
    "read_text",
    "stem",
    "as_mask",
    "is_missing",
    "text_array",
    "row_ids",
    "distinct_names",
    "seed_sequence",
    # Sequences, variants and splits.
    "letters",
    "splits",
    "SequenceIndex",
    "LEAK_IDENTITY",
    "Substitutions",
    "consensus",
    "locus",
    "Alignment",
    "read_alignments",
    # For tasks of pairs.
    "PairSpec",
    "ViewSpec",
    "Genome",
    "read_genome",
    "read_genes",
    "read_relatedness",
    "N_FOLDS",
    "hashed_folds",
    "pair_keys",
    "elements",
    "interactions",
    "operons",
    "prokaryotes",
    "regulondb",
    # For RNA structures and for motifs.
    "StructureRecord",
    "SUFFIXES",
    "panel",
    "own_panel",
    "profiles",
]
