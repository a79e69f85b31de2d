"""Scans and photographs."""

import io

import numpy as np
import pytest
from openpyxl import load_workbook
from PIL import Image, ImageDraw, ImageFont

from metaqa import Reader, UserError, extract
from metaqa.documents.parsing import parse

LINES = ["Invoice for the mill", "Total due: 1,250.50"]


def page(lines=LINES):
    picture = Image.new("L", (420, 420), "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(picture).text((30, 40 + 80 * number), line, font=ImageFont.load_default(28))
    return picture


def saved(picture, kind, **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def on_its_side():
    exif = Image.Exif()
    exif[0x0112] = 6  # as a telephone notes that it was held upright
    return saved(page().rotate(90), "JPEG", exif=exif, quality=95)


def transparent():
    ink = Image.new("RGBA", page().size, "black")
    ink.putalpha(page().point(lambda value: 255 - value))
    return saved(ink, "PNG")


FILES = {
    "transparent.png": transparent,
    "turned.jpg": on_its_side,
    "sixteen-bits.tif": lambda: saved(Image.fromarray(np.uint16(page()) * 200 + 9000), "TIFF"),
    "scan.pdf": lambda: saved(page(), "PDF"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_picture_gives_its_words_with_their_places(name):
    content = parse(FILES[name](), name[-4:], "utf-8")
    assert content.text.split() == " ".join(LINES).split() and not content.warnings
    assert content.ocr == ((0, len(content.text)),)
    assert content.boxes.edges[-1] == pytest.approx([0.39, 0.29, 0.67, 0.37], abs=0.05)


def test_a_page_that_was_scanned_upside_down_is_turned():
    content = parse(saved(page().rotate(180), "PNG"), ".png", "utf-8")
    assert content.text.split() == " ".join(LINES).split()
    assert content.boxes.edges[-1] == pytest.approx([0.33, 0.63, 0.61, 0.71], abs=0.05)


def test_values_from_ocr_are_marked(tiny_model, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    (folder / "a.tiff").write_bytes(
        saved(page(LINES[:1]), "TIFF", save_all=True, append_images=[page(LINES[1:])])
    )
    (folder / "b.txt").write_text("Total due: 7.50")
    fields, reader = {"due": {"question": "How much?", "type": "money"}}, Reader.load(tiny_model)
    table = extract(folder, fields, {"a": {"due": "1250.50"}, "b": {"due": "7.50"}}, model=reader)
    assert [(v.page, v.ocr) for row in table.rows for v in row.cells["due"].values] == [
        (2, True),
        (None, False),
    ]
    table.save(path := tmp_path / "table.xlsx")
    headings, scan, text = load_workbook(path)["table"].values
    assert [row[headings.index("read by OCR")] for row in (scan, text)] == ["x", None]
    assert not extract(folder, fields, path, model=reader).rows[0].own_columns


def test_without_the_extra_its_name_is_given(monkeypatch):
    monkeypatch.setattr("metaqa.documents.formats.ocr.find_spec", lambda _: None)
    with pytest.raises(UserError, match="the `ocr` extra"):
        parse(saved(page(), "PNG"), ".png", "utf-8")
    [warning] = parse(saved(page(), "PDF"), ".pdf", "utf-8").warnings
    assert "may be scans: 1" in warning and "the `ocr` extra" in warning
