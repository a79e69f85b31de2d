import pytest

from tests.documents.files import paragraph, run, text_of, write_word


def level(depth, kind, text, more=""):
    return (
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>{more}'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
    )


def item(text, depth=0, num=1, more=""):
    numbered = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{num}"/></w:numPr>'
    return paragraph(text, numbered + more)


def styled(text, style):
    return paragraph(text, f'<w:pStyle w:val="{style}"/>')


def field(result, data="", instruction=""):
    mark = '<w:r><w:fldChar w:fldCharType="{}">{}</w:fldChar></w:r>'.format
    start = mark("begin", f"<w:ffData>{data}</w:ffData>")
    code = f"<w:r><w:instrText>IF</w:instrText></w:r>{instruction}"
    return start + code + (mark("separate", "") + run(result) if result else "") + mark("end", "")


def cell(content, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{content}</w:tc>"


def table(*rows):
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"


PARTS = {
    "numbering": '<w:abstractNum w:abstractNumId="0">'
    + level(0, "upperRoman", "Article %1")
    + level(1, "decimal", "%1.%2", '<w:pStyle w:val="Sub"/><w:isLgl/>')
    + level(2, "lowerLetter", "(%3)")
    + '</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    '<w:num w:numId="2"><w:abstractNumId w:val="0"/><w:lvlOverride w:ilvl="0">'
    '<w:startOverride w:val="9"/></w:lvlOverride></w:num>',
    "styles": '<w:style w:styleId="Clause"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>'
    '</w:style><w:style w:styleId="Sub"><w:basedOn w:val="Clause"/></w:style>'
    '<w:style w:styleId="Hid"><w:rPr><w:vanish/></w:rPr></w:style>'
    '<w:style w:styleId="Note"><w:basedOn w:val="Hid"/></w:style>',
    "footnotes": '<w:footnote w:id="7"><w:p><w:r><w:footnoteRef/><w:t>Net.</w:t></w:r></w:p>'
    f'</w:footnote><w:footnote w:id="8">{paragraph("no")}</w:footnote>',
    "header": paragraph("Quill Ltd"),
}
WHITE = '<w:color w:val="FFFFFF"/>'
DELETED = "<w:rPr><w:del/></w:rPr>"
BOX = f"<w:pict><w:txbxContent>{paragraph('box')}</w:txbxContent></w:pict>"
DIGIT = "<m:r><m:t>2</m:t></m:r>"
CASES = {
    "levels": (
        item("a") + item("b", 1) + item("c", 2) + item("d", 2) + item("e") + item("f", 1),
        "Article I a 1.1 b (a) c (b) d Article II e 2.1 f",
    ),
    "numbers by style": (
        styled("a", "Clause") + styled("b", "Sub") + item("c", 0, 0, '<w:pStyle w:val="Sub"/>'),
        "Article I a 1.1 b c",
    ),
    "restart": (
        item("a") + item("b", 0, 2) + item("c", 0, 2),
        "Article I a Article IX b Article X c",
    ),
    "deleted clause": (
        item(f"<w:del>{run('no')}</w:del>", more=DELETED) + item(f"<w:ins>{run('a')}</w:ins>"),
        "Article I a",
    ),
    "move": (
        paragraph(f"<w:moveFrom>{run('no')}</w:moveFrom><w:moveTo>{run('a')}</w:moveTo>"),
        "a",
    ),
    "hidden by style": (
        styled(run("no") + run("a", '<w:vanish w:val="0"/>'), "Note")
        + paragraph(run("no", '<w:rStyle w:val="Note"/>') + run("no", "<w:dstrike/>")),
        "a",
    ),
    "white": (
        paragraph(run("no", WHITE)) + paragraph(run("a", WHITE), '<w:shd w:fill="000080"/>'),
        "a",
    ),
    "nested field": (paragraph(field("a", instruction=field("no"))), "a"),
    "legacy form": (
        paragraph(
            field("", '<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>')
            + field(
                "",
                '<w:ddList><w:result w:val="1"/><w:listEntry w:val="van"/>'
                '<w:listEntry w:val="barge"/></w:ddList>',
            )
        ),
        "☒ barge",
    ),
    "prompt": (
        paragraph(
            f"{run('Name: ')}<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr>"
            f"<w:sdtContent>{run('Click here')}</w:sdtContent></w:sdt>"
        ),
        "Name: ____",
    ),
    "text box": (
        paragraph(
            f"{run('a')}<w:r><mc:AlternateContent><mc:Choice>{BOX}</mc:Choice>"
            f"<mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent></w:r>{run('b')}"
        ),
        "ab box",
    ),
    "footnote": (
        paragraph(run("400") + '<w:r><w:footnoteReference w:id="7"/></w:r>'),
        "400¹ ¹ Net.",
    ),
    "tables": (
        table(
            cell(table(cell(paragraph("a")) + cell(paragraph("b")))) + cell(paragraph("c")),
            cell(paragraph("no"), "<w:vMerge/>") + cell(paragraph("d")),
            "<w:trPr><w:del/></w:trPr>" + cell(paragraph("no")),
        ),
        "a b c d",
    ),
    "symbols": (
        paragraph(
            '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/><w:sym w:font="Symbol" w:char="F0A3"/>'
            + "</w:r>"
            + run("5m", '<w:rFonts w:ascii="Symbol"/>')
        ),
        "☑≤5μ",
    ),
    "equation": (
        paragraph(
            f"<m:oMath><m:f><m:num>{DIGIT}</m:num><m:den><m:sSup><m:e>{DIGIT}</m:e>"
            f"<m:sup>{DIGIT}</m:sup></m:sSup></m:den></m:f></m:oMath>"
        ),
        "2/2²",
    ),
    "raised": (paragraph(run("40") + run("1", '<w:position w:val="6"/>')), "40¹"),
    "letterhead": (
        paragraph("a") + '<w:sectPr><w:headerReference w:type="first" r:id="header.xml"/>'
        "<w:titlePg/></w:sectPr>",
        "Quill Ltd a",
    ),
    "running header": (
        paragraph("a") + '<w:sectPr><w:headerReference w:type="default" r:id="header.xml"/>'
        "</w:sectPr>",
        "a",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_file_reads_as_word_shows_it(tmp_path, case):
    body, expected = CASES[case]
    assert text_of(write_word(tmp_path / "a.docx", body, **PARTS)) == expected


def test_embedded_files_are_read_or_named(tmp_path, caplog):
    files = {
        "b.docx": write_word(tmp_path / "b.docx", paragraph("one")).read_bytes(),
        "c.mht": "Content-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\nt=77o",
        "d.rtf": r"{\rtf1 no}",
    }
    body = "".join(f'<w:altChunk r:id="{name}"/>' for name in files)
    body += paragraph("<w:r><w:drawing><chart/></w:drawing></w:r>")
    assert text_of(write_word(tmp_path / "a.docx", body, files)) == "one two"
    assert "a.docx: parts that are not read: the embedded file word/d.rtf, a chart" in caplog.text
