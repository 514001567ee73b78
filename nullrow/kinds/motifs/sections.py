"""Generated sequences in a report: their table, and their FASTA file."""

from nullrow.analysis.lookup import Results
from nullrow.core.study import WHOLE, Record
from nullrow.errors import printable
from nullrow.kinds.motifs.designs import WARNING
from nullrow.report.tables import TextTable, scores

FILE = "designs.fasta"
CAUTION = (
    "The designs are toy sequences and no candidates for the lab: nothing here shows that they fold or work. Noise is "
    "novel too, and copies keep the motif, so read the three numbers together."
)


def sheet(results: Results) -> TextTable | None:
    if "designs" not in results.views:
        return None
    found = scores(
        Results(results.report, "designs"), WHOLE, ("novelty", "motif_retention", "nearest_identity"), with_intervals=3
    )
    found.headers[0], found.note = "Designs by", CAUTION
    return found


def fasta(designs: list[Record]) -> str:
    return "\n".join(
        f">{_word(each['scorer'])}|{_word(each['id'])} {WARNING}; novel={'yes' if each['novel'] else 'no'} "
        f"motif_retention={each['retained']:.2f} nearest_identity={each['identity']:.2f}\n{each['sequence']}"
        for each in designs
    )


def _word(text: str) -> str:
    return "_".join(printable(text).split())
