"""Generated sequences in a report: their table, and their FASTA file."""

from nullrow.analysis.lookup import Results
from nullrow.core.study import WHOLE, Record
from nullrow.errors import printable
from nullrow.kinds.motifs.designs import WARNING
from nullrow.report.blocks import Paragraph, Section
from nullrow.report.tables import score_table

FILE = "designs.fasta"
CAUTION = (
    "The designs are toy sequences and no candidates for the lab: nothing here shows that they fold or work. Noise is "
    "novel too, and copies keep the motif, so read the three numbers together."
)


def design_section(results: Results) -> Section:
    """Return the table of what each scorer's designs are worth."""
    metrics = ("novelty", "motif_retention", "nearest_identity")
    table = score_table(Results(results.report, "designs"), WHOLE, metrics, with_intervals=len(metrics))
    table.headers[0] = "Designs by"
    return Section("Designs", [table, Paragraph(CAUTION, "warning")])


def fasta(designs: list[Record]) -> str:
    """Return the designs in FASTA format. Each header says that it is a toy sequence."""
    return "\n".join(
        f">{_word(each['scorer'])}|{_word(each['id'])} {WARNING}; novel={'yes' if each['novel'] else 'no'} "
        f"motif_retention={each['retained']:.2f} nearest_identity={each['identity']:.2f}\n{each['sequence']}"
        for each in designs
    )


def _word(text: str) -> str:
    return "_".join(printable(text).split())
