"""The text of a web page. Lexbor builds the tree that a browser would, and this walks it."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from metaqa.documents.formats.content import Content, Place
from metaqa.documents.formats.html.charset import decode_page
from metaqa.documents.formats.html.lists import ListCounter
from metaqa.documents.formats.html.sheets import Sheets
from metaqa.documents.formats.html.styles import Style, Styles, hides_all, hiding
from metaqa.documents.formats.typography import (
    PARAGRAPH_BREAK,
    check_box,
    subscript,
    superscript,
    table_row,
    tidy,
)
from metaqa.errors import UserError, some

_MAX_UNCLOSED = 20_000  # parsing takes time with the square of the depth
_NEVER_SHOWN = re.compile(
    "head|title|script|style|template|noembed|noframes|datalist|rp|rt|del|s|strike|audio|video"
    "|canvas|desc|defs|metadata|annotation|annotation-xml"
)
_BLOCK = re.compile(
    "address|article|aside|blockquote|caption|center|dd|details|dialog|dir|div|dl|dt|fieldset"
    "|figcaption|figure|footer|form|h[1-6]|header|hgroup|hr|legend|li|listing|main|menu|nav|ol|p"
    "|pre|search|section|summary|table|text|ul|xmp"
)
_NEEDS_NO_END = re.compile(
    "area|base|br|col|dd|dt|embed|hr|img|input|li|link|meta|option|p|path|source|td|th|tr|wbr"
)
_BLOCK_DISPLAYS = ("block", "flex", "grid", "list-item", "table", "table-row", "flow-root")
_EMBEDDED = {"iframe": "src", "frame": "src", "embed": "src", "object": "data"}
_SIGNS_OF_A_BACKGROUND = ("background", "bgcolor", "<img", "<svg")
_SPACE = re.compile(r"\s+")
_MARKER = "\0"  # follows a list number, until the item's first text; the parser lets none through


class _Inherited(NamedTuple):
    hidden_by: frozenset[str] = frozenset()
    keeps_lines: bool = False
    counter: ListCounter | None = None
    apart: bool = False  # the parent lays each child out in a box of its own


def read_html(data: bytes, encoding: str, place: Place | None = None) -> Content:
    """Without a `place`, no linked style sheet is read."""
    html = decode_page(data, encoding)
    if html.count("<") > _MAX_UNCLOSED:
        tags = Counter(re.findall(r"</?[a-z]\w*", html.lower()))
        opened = (tag[1:] for tag in tags if tag[1] != "/" and not _NEEDS_NO_END.fullmatch(tag[1:]))
        if sum(max(0, tags[f"<{name}"] - tags[f"</{name}"]) for name in opened) > _MAX_UNCLOSED:
            raise UserError(
                f"it is over the limit of {_MAX_UNCLOSED:,} unclosed tags; save it as text"
            )
    tree = LexborHTMLParser(html)
    sheets = Sheets(tree, place)
    lowered = "".join([html, *sheets.texts]).lower()
    on_white = not sheets.unread and not any(word in lowered for word in _SIGNS_OF_A_BACKGROUND)
    content = _Walk(tree, Styles(tree, sheets.texts, on_white)).content()
    warnings = list(content.warnings)
    if sheets.unread:
        warnings.append(
            f"these style sheets are not applied, so any text that they hide is read: "
            f"{some(sheets.unread)}; save the complete page, with its files, in the folder"
        )
    return Content(content.text, warnings=warnings, linked=sheets.files)


class _Walk:
    """One pass over a page. It keeps a stack of its own, as pages nest deeper than Python can."""

    def __init__(self, tree: LexborHTMLParser, styles: Styles) -> None:
        self._styles = styles
        self._parts: list[str] = []
        self._embedded: list[str] = []
        self._todo: list[tuple[LexborNode, _Inherited] | Callable[[], None]] = []
        self._cells: list[list[str]] = []  # of each open table row
        if tree.root is not None:
            self._todo.append((tree.root, _Inherited()))

    def content(self) -> Content:
        while self._todo:
            step = self._todo.pop()
            if not isinstance(step, tuple):
                step()
                continue
            node, inherited = step
            if node.is_element_node:
                self._element(node, inherited)
            elif node.is_text_node and not inherited.hidden_by:
                text = node.text_content or ""
                self._parts.append(text if inherited.keeps_lines else _SPACE.sub(" ", text))
        text = tidy(re.sub(rf"{_MARKER}\s*", "", "".join(self._parts)))
        unread = f"frames and embedded files are not read: {some(self._embedded)}"
        return Content(text, warnings=[unread] if self._embedded else [])

    def _element(self, node: LexborNode, inherited: _Inherited) -> None:
        tag, attributes = node.tag or "", node.attributes
        if _NEVER_SHOWN.fullmatch(tag):
            return
        style = self._styles.of(node.mem_id, attributes.get("style"))
        closed = "hidden" in attributes or (tag == "dialog" and "open" not in attributes)
        if hides_all(style) or (closed and "display" not in style):
            return
        if tag in _EMBEDDED:
            self._embedded.append((attributes.get(_EMBEDDED[tag]) or f"<{tag}>")[:80])
            return
        if tag == "br":
            self._parts.append("\n")
            return
        within = _inherit(node, style, inherited)
        if tag in ("input", "select"):
            self._parts.append(" " if within.hidden_by else f" {_control_value(node)} ")
            return
        self._open(tag, style, inherited.apart)
        if tag == "li" and inherited.counter:
            marker = inherited.counter.marker(node, style)
            self._parts.append(marker + _MARKER if marker and not within.hidden_by else "")
        self._todo += [(child, within) for child in node.iter(include_text=True)][::-1]

    def _open(self, tag: str, style: Style, apart: bool) -> None:
        """Write what comes before an element's text, and plan what comes after it."""
        display, align, start = style.get("display"), style.get("vertical-align"), len(self._parts)
        if tag == "tr":
            self._cells.append([])
            self._todo.append(self._end_row)
        elif tag in ("td", "th") and self._cells:
            self._todo.append(lambda: self._cells[-1].append(tidy(self._take(start))))
        elif display in _BLOCK_DISPLAYS or (display != "inline" and _BLOCK.fullmatch(tag)):
            self._surround(PARAGRAPH_BREAK)
        elif tag == "sup" or align == "super":
            self._todo.append(lambda: self._parts.append(superscript(self._take(start))))
        elif tag == "sub" or align == "sub":
            self._todo.append(lambda: self._parts.append(subscript(self._take(start))))
        elif apart or display == "table-cell" or tag in ("button", "textarea", "label", "img"):
            self._surround(" ")

    def _surround(self, separator: str) -> None:
        self._parts.append(separator)
        self._todo.append(partial(self._parts.append, separator))

    def _take(self, start: int) -> str:
        """Remove and return what has been written since `start`."""
        text = "".join(self._parts[start:])
        del self._parts[start:]
        return re.sub(rf"{_MARKER}\s*", "", text) if _MARKER in text else text

    def _end_row(self) -> None:
        self._parts += [PARAGRAPH_BREAK, table_row(self._cells.pop()), PARAGRAPH_BREAK]


def _inherit(node: LexborNode, style: Style, parent: _Inherited) -> _Inherited:
    """What an element passes on to its children."""
    tag = node.tag
    if not style and not parent.apart and tag not in ("ol", "ul", "pre", "textarea", "mfrac"):
        return parent
    keeps_lines = parent.keeps_lines or tag in ("pre", "textarea")
    if "white-space" in style:
        keeps_lines = style["white-space"].startswith("pre")
    return _Inherited(
        hiding(style, parent.hidden_by),
        keeps_lines,
        ListCounter(node, style) if tag in ("ol", "ul") else parent.counter,
        tag == "mfrac" or style.get("display", "").endswith(("flex", "grid")),
    )


def _control_value(node: LexborNode) -> str:
    """What an `<input>` or a `<select>` shows."""
    attributes = node.attributes
    if node.tag == "select":
        options = node.css("option")
        chosen = [option for option in options if "selected" in option.attributes]
        shown = chosen if "multiple" in attributes else chosen[-1:] or options[:1]
        return ", ".join(" ".join((o.attributes.get("label") or o.text()).split()) for o in shown)
    kind = (attributes.get("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return check_box("checked" in attributes)
    unseen = kind in ("hidden", "password", "file", "image", "color", "range")
    return "" if unseen else attributes.get("value") or ""
