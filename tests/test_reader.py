"""Files as people save them give the clean file's result, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nullrow import InputError, limits
from nullrow.io.tables import read_table

CLEAN = "id,label,score\n007,1,0.25\n7,0,-1500.5\nmüller,1,\n"
FRAME = pd.DataFrame({"id": ["007", "7", "müller"], "label": [1, 0, 1], "score": [0.25, -1500.5, np.nan]})


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as book:
        for name, (frame, start) in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=start, startcol=start)
    return content.getvalue()


def zipped(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("inner.csv", text)
    return content.getvalue()


VARIANTS = {
    "clean.csv": CLEAN,
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "tabs-called-csv.csv": CLEAN.replace(",", "\t"),
    "european.csv": CLEAN.replace(",", ";").replace(".", ","),
    "european-thousands.csv": CLEAN.replace(",", ";").replace(".", ",").replace("1500", "1.500"),
    "thousands.csv": CLEAN.replace("-1500.5", '"-1,500.5"'),
    "bom-crlf.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "utf16.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252.csv": CLEAN.encode("cp1252"),
    "titles.csv": "Screen of 3 May\n\nexported by the lab,,\n" + CLEAN,
    "comments.csv": "# made by a tool\n" + CLEAN + "# end\n",
    "sep-line.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "headers.csv": CLEAN.replace("id,label,score", "ID, Label , Score "),
    "words.csv": CLEAN.replace("7,1,", "7,TRUE,").replace(",0,", ",no,").replace(",1,", ",yes,"),
    "missing-word.csv": CLEAN.replace(",\n", ",NA\n"),
    "excel-error.csv": CLEAN.replace(",\n", ",#N/A\n"),
    "minus.csv": CLEAN.replace("-", "−"),
    "exponent.csv": CLEAN.replace("0.25", "2.5E-01"),
    "blank-rows.csv": CLEAN.replace("\n7", "\n\n,,\n7") + ",,\n",
    "joined.csv": CLEAN.replace("\n7", "\nid,label,score\n7"),
    "trailing-delimiter.csv": CLEAN.replace("\n", ",\n"),
    "padded.csv": CLEAN.replace(",", " , "),
    "quoted.csv": FRAME.to_csv(index=False, quoting=1),
    "index.csv": FRAME.to_csv(),
    "r.txt": '"id" "label" "score"\n"1" "007" 1 0.25\n"2" "7" 0 -1500.5\n"3" "müller" 1 NA\n',
    "a.csv.gz": gzip.compress(CLEAN.encode()),
    "gzip-without-suffix.csv": gzip.compress(CLEAN.encode()),
    "a.csv.bz2": bz2.compress(CLEAN.encode()),
    "a.csv.xz": lzma.compress(CLEAN.encode()),
    "a.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "a.zip": zipped(CLEAN),
    "a.parquet": FRAME.to_parquet(),
    "a.jsonl": FRAME.to_json(orient="records", lines=True),
    "a.jsonl.gz": gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "commented.jsonl": "// scores\n" + FRAME.to_json(orient="records", lines=True),
    "a.json": FRAME.to_json(orient="records", indent=2),
    "a.xlsx": workbook(data=(FRAME, 0)),
    "second-sheet.xlsx": workbook(notes=(pd.DataFrame({"read me": ["first"]}), 0), data=(FRAME, 3)),
}


def read(source, **options):
    table = read_table(source, ["id", "label", "score"], **options)
    return table.text("id").to_pylist(), table.numbers("label").tolist(), table.numbers("score").tolist()


@pytest.mark.parametrize("name", VARIANTS)
def test_reads_as_the_clean_file(write, name):
    ids, labels, scores = read(write(name, VARIANTS[name]))
    assert (ids, labels) == (["007", "7", "müller"], [1, 0, 1])
    np.testing.assert_array_equal(scores, FRAME.score)


def test_tables_in_memory():
    import datasets

    for source in (
        FRAME,
        FRAME.set_index("id"),
        FRAME.to_dict("list"),
        pa.table(FRAME),
        datasets.Dataset.from_pandas(FRAME),
    ):
        assert read(source)[:2] == (["007", "7", "müller"], [1, 0, 1])
    assert read(datasets.Dataset.from_pandas(FRAME).select([1, 0]))[0] == ["7", "007"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,label,score\n", "no rows"),
        (CLEAN.replace("0.25", "high"), r"line 2, column 'score': 'high' is not a number"),
        (CLEAN.replace("0.25", "<0.01"), r"line 2.*not a number"),
        (CLEAN.replace("0.25", "inf"), r"line 2.*infinite"),
        (CLEAN.replace("0.25", "0,25"), r"line 2: 4 cells"),
        (CLEAN.replace("7,0,", "7,"), r"line 3: 2 cells"),
        (CLEAN.replace("0.25", '"0.25'), r"line 2: a quotation mark"),
        (CLEAN.replace("0.25", "25%"), r"no % sign"),
        ("id;label;score\na;1;1,234\nb;0;2,500\n", r"line 2.*--decimal"),
        ("id;label;score\na;1;0,5\nb;0;0.25\nc;0;0,7\n", r"line 3.*decimal mark"),
        (CLEAN + "Total,2,-1500.25\n", r"line 5.*summary"),
        ("id,label,score,Score \na,1,2,3\n".replace("score", "SCORE"), "2 columns named"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (FRAME.to_parquet()[:-20], "cut short"),
        (workbook(a=(FRAME, 0))[:300], "not a readable workbook"),
        (workbook(a=(FRAME, 0), b=(FRAME, 0)), r"sheets a, b.*::a"),
        ('{"id": "a", "label": 1, "score": 2}\n{"id": \n', "line 2: not valid JSON"),
        (bytes(range(256)) * 4, "not text|no column"),
    ],
    ids=lambda given: given if isinstance(given, str) and "\n" not in given else "",
)
def test_refuses_with_the_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write("bad.csv", content))


def test_an_unclear_mark_can_be_declared(write):
    path = write("t.csv", "id;label;score\na;1;1,234\n")
    assert (read(path, decimal=",")[2], read(path, decimal=".")[2]) == ([1.234], [1234])


def test_a_single_column_keeps_its_commas(write):
    assert read_table(write("t.tsv", "genes\na,b,c\nd,e,f\n"), ["genes"]).text("genes").to_pylist() == [
        "a,b,c",
        "d,e,f",
    ]


def test_a_sheet_can_be_named(write):
    path = write("t.xlsx", workbook(a=(FRAME, 0), b=(FRAME[:1], 0)))
    assert read(f"{path}::b")[0] == ["007"]


def test_every_float64_survives(write):
    values = np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-250, 250)
    frame = pd.DataFrame({"id": range(500), "label": 1, "score": values})
    for content in (frame.to_csv(), frame.to_csv(sep=";", decimal=",")):
        assert read(write("t.csv", content))[2] == values.tolist()


def test_limits_refuse(write, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 2)
    with pytest.raises(InputError, match="3 rows, and the limit is 2"):
        read(write("t.parquet", FRAME.to_parquet()))
    monkeypatch.setattr(limits, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="holds over"):
        read(write("t.csv.gz", gzip.compress(CLEAN.encode() * 100)))


def test_damaged_files_give_a_result_or_a_clear_error(write):
    rng, outcomes = np.random.default_rng(0), set()
    for name, content in VARIANTS.items():
        for _ in range(25):
            damaged = bytearray(content if isinstance(content, bytes) else content.encode())
            at = int(rng.integers(len(damaged)))
            damaged[at : at + int(rng.integers(3))] = bytes(
                rng.choice(list(b'",;\n\r\t\0\xff{[1-'), rng.integers(3)).tolist()
            )
            try:
                outcomes.add(len({len(column) for column in read(write(name, bytes(damaged)))}))
            except InputError as error:
                outcomes.add("refused" if name in str(error) else str(error))
    assert outcomes == {1, "refused"}
