"""Fuzz a parser: any input gives examples or a UserError, and every answer's offset is true.

    pip install atheris
    python -m scripts.fuzz {json,delimited,literals,xlsx} [-max_total_time=600]

Flags go to libFuzzer, which saves an input that fails as `crash-*` or `timeout-*`.
"""

import gzip
import io
import json
import logging
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

_TESTS = Path(__file__).parents[1] / "tests"
_SHEET = "xl/worksheets/sheet1.xml"
_LITERALS = [
    b"{'text': array(['noon', \"it's\"], dtype=object), 'answer_start': array([7, 0])}",
    b'[{"text": "no\\u006fn", "answer_start": np.int64(7)}, None]',
    b"['tea' 'noon']\n[0 7]",
    b"noon\n(7, 11)",
]
_CELLS = b"""<row r="3"><c r="B3" t="str"><f>B2</f><v>_x0041_?</v></c><c r="C3"><v>1.5</v></c></row>
<row><c t="b"><v>1</v></c><c t="d"><v>2020-03-01</v></c><c t="e"><v>#N/A</v></c></row>
</sheetData><mergeCells><mergeCell ref="A2:A3"/></mergeCells>"""


def _samples(*suffixes: str) -> list[bytes]:
    paths = sorted([*_TESTS.glob("inputs/*"), *_TESTS.glob("faults/**/*.*")])
    found = [path.read_bytes() for path in paths if path.name.endswith(suffixes)]
    return [gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data for data in found]


def _row(data: bytes) -> bytes:
    """A row whose answer is the first line, and whose offset is the rest."""
    answer, _, start = data.decode(errors="replace").partition("\n")
    row = {"context": "tea at noon, it's [1]", "question": "When?", "answer": answer}
    return json.dumps(row | ({"answer_start": start} if start else {})).encode()


def _workbook(data: bytes) -> bytes:
    """A workbook around a worksheet's XML, which zip's checksums would hide from the fuzzer."""
    if data.startswith(b"PK"):
        return data
    out = io.BytesIO()
    with zipfile.ZipFile(_TESTS / "faults/far-formatted-cell.xlsx") as model:
        parts = {name: model.read(name) for name in model.namelist() if "theme" not in name}
    with zipfile.ZipFile(out, "w") as book:
        for name, part in (parts | {_SHEET: data}).items():
            book.writestr(name, part)
    return out.getvalue()


def _targets() -> dict[str, tuple[list[bytes], Callable[[bytes], bytes]]]:
    """Each target's first inputs, and what makes a file of an input."""
    books = _samples(".xlsx")
    sheets = [zipfile.ZipFile(io.BytesIO(book)).read(_SHEET) for book in books]
    sheets += [sheet.replace(b"</sheetData>", _CELLS) for sheet in sheets]
    return {
        "json": ([*_samples(".json", ".jsonl", ".jsonl.gz"), b'{"7": "noon"}'], bytes),
        "delimited": ([*_samples(".csv", ".tsv"), b"Id,Predicted\n7,noon\n"], bytes),
        "literals": (_LITERALS, _row),
        "xlsx": (sheets + books, _workbook),
    }


def _check(path: Path) -> None:
    from metaqa.data.reading.loading import load
    from metaqa.data.reading.predictions import read_answers
    from metaqa.errors import UserError

    with suppress(UserError):
        examples = load(path, labelled=False)
        assert len({example.id for example in examples}) == len(examples) > 0
        for example in examples:
            "".join([example.id, example.context, example.question, *example.golds]).encode()
            for answer in example.answers:
                assert answer.start >= 0
                assert example.context[answer.start : answer.end] == answer.text != ""
    with suppress(UserError):
        assert read_answers(path)[0]


def _main(target: str = "", *flags: str) -> None:
    if target not in (targets := _targets()):
        sys.exit(__doc__)
    seeds, as_file = targets[target]
    atheris = import_module("atheris")
    with atheris.instrument_imports(include=["metaqa"]):
        import_module("metaqa.data.reading.loading")
        import_module("metaqa.data.reading.predictions")
    logging.disable(logging.WARNING)
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)

    def one(data: bytes) -> None:
        (folder / "input").write_bytes(as_file(data))
        _check(folder / "input")

    defaults = ["-max_total_time=600", "-timeout=60", "-max_len=8192", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *defaults, *flags], one)
    atheris.Fuzz()


if __name__ == "__main__":
    _main(*sys.argv[1:])
