"""The text of a Word file: its paragraphs, tables, text boxes and notes."""

import email
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from xml.etree.ElementTree import Element

from metaqa.documents.formats import typography
from metaqa.documents.formats.content import Content
from metaqa.documents.formats.plain import read_plain
from metaqa.documents.formats.typography import PARAGRAPH_BREAK, subscript, superscript
from metaqa.documents.formats.word.equations import equation_text
from metaqa.documents.formats.word.fields import Fields, control_value
from metaqa.documents.formats.word.numbering import Numbering, numeral
from metaqa.documents.formats.word.package import M, Package, R, W, find, is_on, local_name, value
from metaqa.documents.formats.word.styles import Format, Styles, is_erased, is_white
from metaqa.documents.formats.word.symbols import UNKNOWN, is_symbol_font, symbol
from metaqa.errors import some

_Span = tuple[str, str]  # a vertical alignment, and text
_REMOVED = (W + "del", W + "moveFrom")
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_GRAPHICS = {"chart": "a chart", "relIds": "a diagram", "OLEObject": "an embedded object"}
_LARGE_PICTURE = 12 * 914_400**2  # twelve square inches: more than a logo, and maybe a scan
_RAISED_HALF_POINTS = 4


def read_word(data: bytes, encoding: str) -> Content:
    return _Body(Package(data), encoding).content()


class _Body:
    """One pass over a document, in its order, which list numbers and fields depend on."""

    def __init__(self, package: Package, encoding: str, embedded: bool = False) -> None:
        self._package, self._encoding, self._embedded = package, encoding, embedded
        self._root = package.body()
        self._styles = Styles(package.linked("styles"))
        self._numbering = Numbering(package.linked("numbering"), self._styles)
        self._fields = Fields()
        self._notes: dict[str, dict[str, str]] = {"footnote": {}, "endnote": {}}  # marks, by id
        self._note_mark = ""  # of the note that is being read
        self._boxes: list[str] = []  # text boxes, which follow the paragraph that anchors them
        self._unread: dict[str, None] = {}
        self._chunks_read: set[str] = set()
        self._on_white = False  # whether the paragraph that is being read lies on bare paper
        bare = find(self._root, "background") is None and self._root.find(".//{*}anchor") is None
        self._on_paper = set(self._root.iterfind(f"{W}body/{W}p")) if bare else set()

    def content(self) -> Content:
        if self._root.tag != W + "document":
            raise ValueError("it is not a Word document")
        parts = [self._first_page("header"), self._blocks(self._root), self._first_page("footer")]
        for kind, marks in self._notes.items():
            notes = {n.get(W + "id"): n for n in self._package.linked(f"{kind}s")} if marks else {}
            for key, mark in list(marks.items()):
                self._note_mark = mark
                parts += [self._blocks(notes[key])] if key in notes else []
        unread = [f"parts that are not read: {some([*self._unread])}"] if self._unread else []
        return Content(typography.tidy(PARAGRAPH_BREAK.join(parts)), warnings=unread)

    def _first_page(self, kind: str) -> str:
        """A header or footer of the first page alone, such as a letterhead. The others repeat."""
        section = next(self._root.iter(W + "sectPr"), None)
        if section is not None and is_on(value(section, "titlePg")):
            for link in section.findall(f"{W}{kind}Reference[@{W}type='first']"):
                return self._blocks(self._package.linked(link.get(R + "id", "")))
        return ""

    def _blocks(self, parent: Element) -> str:
        parts = []
        for block in _children(parent, W + "p", W + "tbl", W + "altChunk"):
            if block.tag == W + "p":
                parts.append(self._paragraph(block))
            elif block.tag == W + "tbl":
                parts += [self._row(row) + PARAGRAPH_BREAK for row in _children(block, W + "tr")]
            else:
                parts.append(self._embedded_file(block.get(R + "id", "")) + PARAGRAPH_BREAK)
        return "".join(parts)

    def _row(self, row: Element) -> str:
        if find(row, "trPr", "del") is not None:
            return ""
        return typography.table_row(
            self._blocks(cell)
            for cell in _children(row, W + "tc")
            if value(cell, "tcPr", "vMerge") in (None, "restart")  # else the cell above covers it
            and find(cell, "tcPr", "cellDel") is None
        )

    def _paragraph(self, paragraph: Element) -> str:
        properties = find(paragraph, "pPr")
        style = value(properties, "pStyle") or self._styles.default_paragraph_style
        outer_boxes, self._boxes = self._boxes, []
        self._on_white = paragraph in self._on_paper and not self._styles.is_shaded(
            style, properties
        )
        text = ""
        for alignment, spans in groupby(self._spans(paragraph, style), itemgetter(0)):
            joined = "".join(span for _, span in spans)
            text += {"superscript": superscript, "subscript": subscript}.get(alignment, str)(joined)
        boxes, self._boxes = self._boxes, outer_boxes
        # Without its mark, a paragraph runs on into the next one.
        mark = self._styles.run_format(style, find(properties, "rPr"))
        runs_on = "del" in mark or "moveFrom" in mark or is_on(mark.get("vanish"))
        label = self._numbering.label(properties, style) if text or not runs_on else ""
        if label and text.strip():
            text = f"{label} {text}"
        if runs_on and not boxes:
            return text + " " * ("vanish" in mark)
        return PARAGRAPH_BREAK.join([text, *boxes, ""])

    def _spans(self, parent: Element, style: str | None) -> Iterator[_Span]:
        for child in _children(parent, W + "r", W + "sdt", M + "oMath", M + "oMathPara"):
            if child.tag == W + "r":
                yield from self._run(child, style)
            elif child.tag != W + "sdt":
                yield "", equation_text(child)
            else:
                spans, stand_in = list(self._spans(child, style)), control_value(child)
                yield from [("", stand_in)] if spans and stand_in else spans

    def _run(self, run: Element, style: str | None) -> Iterator[_Span]:
        look = self._styles.run_format(style, find(run, "rPr"))
        erased, alignment = is_erased(look) or (self._on_white and is_white(look)), _alignment(look)
        for child in run:
            name = local_name(child)
            if name == "fldChar":  # even a hidden mark opens or closes its field
                if (shown := self._fields.mark(child)) and not erased:
                    yield "", f" {shown} " if len(shown) == 1 else shown
            elif erased or name == "rPr" or self._fields.hiding:
                continue
            elif name == "t":
                yield alignment, self._in_font(child.text or "", look.get("rFonts", ""))
            elif name == "sym":
                code = chr(int(child.get(W + "char", "20"), 16))
                yield alignment, self._in_font(code, child.get(W + "font", ""), True)
            elif name in _CHARACTERS:
                yield "", _CHARACTERS[name]
            elif name in ("footnoteReference", "endnoteReference"):
                yield "", self._cite(name.removesuffix("Reference"), child)
            elif name in ("footnoteRef", "endnoteRef"):
                yield "", f"{self._note_mark} "
            elif name == "ruby":  # the word, without the guide to its pronunciation
                for base in child.findall(W + "rubyBase"):
                    yield from self._spans(base, style)
            elif name in ("drawing", "pict", "object", "AlternateContent"):
                yield "", self._graphic(child)

    def _in_font(self, text: str, font: str, is_symbol: bool = False) -> str:
        if is_symbol or is_symbol_font(font):
            text = "".join(symbol(character, font) for character in text)
            if UNKNOWN in text:
                self._unread[f"symbols in the font {font}"] = None
        return text

    def _cite(self, kind: str, reference: Element) -> str:
        """Count a note, and return its mark."""
        marks = self._notes[kind]
        mark = ""
        if not is_on(reference.get(W + "customMarkFollows")):
            number = sum(map(bool, marks.values())) + 1
            mark = superscript(numeral(number, "decimal" if kind == "footnote" else "lowerRoman"))
        return marks.setdefault(reference.get(W + "id", ""), mark)

    def _graphic(self, element: Element) -> str:
        """Keep a drawing's text boxes for later, and note what is unread. Returns its emoji."""
        name = local_name(element)
        if name == "txbxContent":
            self._boxes.append(self._blocks(element))
            return ""
        if name == "symEx":
            codes = (code for key, code in element.items() if key.endswith("char"))
            return "".join(chr(int(code, 16)) for code in codes)
        if name in _GRAPHICS:
            self._unread[_GRAPHICS[name]] = None
        elif name == "textpath":  # WordArt
            self._boxes.append(element.get("string", ""))
        elif (size := element.find("{*}extent")) is not None:
            if is_on(next((p.get("hidden") for p in element.findall("{*}docPr")), None)):
                return ""
            large = int(size.get("cx", 0)) * int(size.get("cy", 0)) > _LARGE_PICTURE
            if large and element.find(".//{*}blip") is not None:
                self._unread["a large picture, which may be a scan"] = None
        return "".join(map(self._graphic, element[:1] if name == "AlternateContent" else element))

    def _embedded_file(self, link: str) -> str:
        """A file that Word merges into the document on opening it (`w:altChunk`)."""
        name, data = self._package.linked_file(link)
        suffix = name.lower().rpartition(".")[2]
        if name in self._chunks_read:
            return ""
        self._chunks_read.add(name)
        try:
            content = None if data is None else self._read_embedded(data, suffix)
        except Exception:  # a damaged part, or a missing library, must not lose the rest
            content = None
        if content is None or content.warnings:
            self._unread[f"{'some of ' if content else ''}the embedded file {name}"] = None
        return content.text if content else ""

    def _read_embedded(self, data: bytes, suffix: str) -> Content | None:
        if suffix == "txt":
            return read_plain(data, self._encoding)
        if data.startswith(b"PK") and not self._embedded:
            return _Body(Package(data), self._encoding, embedded=True).content()
        if suffix not in ("htm", "html", "xhtml", "mht", "mhtml"):
            return None
        from metaqa.documents.formats.html.page import read_html

        if not suffix.startswith("mht"):
            return read_html(data, self._encoding)
        for part in email.message_from_bytes(data).walk():
            page = part.get_payload(decode=True)
            if part.get_content_type() == "text/html" and isinstance(page, bytes):
                return read_html(page, part.get_content_charset(self._encoding))
        return None


def _children(parent: Element, *tags: str) -> Iterator[Element]:
    """Those with these tags, through wrappers such as links, fields and tracked insertions."""
    # Each branch of `mc:AlternateContent` holds the same text, for another version of Word.
    for child in parent[:1] if parent.tag.endswith("}AlternateContent") else parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _REMOVED and not child.tag.endswith("Pr") and not _is_prompt(child):
            yield from _children(child, *tags)


def _is_prompt(control: Element) -> bool:
    """Whether a content control shows only its prompt, such as "Click here to enter text"."""
    return is_on(value(control, "sdtPr", "showingPlcHdr"))


def _alignment(look: Format) -> str:
    """Text is raised either as a superscript or by its position."""
    if (alignment := look.get("vertAlign", "")) in ("superscript", "subscript"):
        return alignment
    position = look.get("position", "")
    return "superscript" if position.isdigit() and int(position) >= _RAISED_HALF_POINTS else ""
