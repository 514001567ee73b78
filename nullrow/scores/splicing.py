"""The VCF files of SpliceAI and Pangolin as a format of scores."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.core.items import text_array
from nullrow.io.cells import as_mask
from nullrow.io.grids import Grid
from nullrow.io.tables import Table
from nullrow.scores import vcf
from nullrow.scores.columns import ScoreColumn
from nullrow.scores.formats import SCORE_FORMATS, ReadOptions, ScoreFile, ScoreFormat


def splicing_scores(records: Iterator[vcf.VcfRecord], file_name: str) -> list[ScoreColumn]:
    """Return one column for each tool that annotated these records."""
    tools = vcf.read_calls(records, file_name)
    columns = []
    for tool, (rule, calls) in tools.items():
        loci = text_array([call.locus for call in calls])
        ids = text_array([call.id for call in calls])
        ids = pc.if_else(as_mask(pc.equal(ids, ".")), loci, ids)
        places = [call.place for call in calls]
        columns.append(
            ScoreColumn(
                tool if len(tools) > 1 else "",
                Table(file_name, Grid(pa.table({"item_id": ids}), places.__getitem__)),
                ids,
                np.array([call.score for call in calls]),
                description=rule,
                reasons=np.array([call.reason for call in calls], object),
                loci=loci,
            )
        )
    return columns


class SplicingVcf(ScoreFormat):
    """It is known by its first line, whatever the file is called."""

    name = "vcf"

    def read(self, file: ScoreFile, options: ReadOptions) -> list[ScoreColumn]:
        if not (isinstance(file.content, str) and vcf.is_vcf(file.content)):
            return []
        return splicing_scores(vcf.vcf_records(file.content, str(file.path)), str(file.path))


SCORE_FORMATS.register(SplicingVcf())
