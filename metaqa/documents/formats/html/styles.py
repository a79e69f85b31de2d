"""The CSS that decides whether, and where, an element's text is seen on a wide screen."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

Style = dict[str, str]
_Declared = list[tuple[bool, str, str]]  # whether each is `!important`, its property and its value
_DECLARATION = re.compile(
    r"(?:^|;)\s*(display|visibility|opacity|font-size|vertical-align|text-decoration(?:-line)?"
    r"|list-style(?:-type)?|white-space|position|left|top|(?:max-)?height|overflow|color"
    r"|text-indent)\s*:([^;!]*)(!\s*important)?"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_BRACE = re.compile(r"([{}])")
_SELECTOR = re.compile(r"(?:[^,()]|\([^()]*\))+")
_OTHER_MEDIA = re.compile(r"max-width|max-device|width\s*<|prefers-|portrait|\bnot\b")
_ZERO = re.compile(r"0*\.?0+(?:[a-z]+|%)?")
_FAR_OFF = re.compile(r"-\d{3,}(?:r?em)|-(?:999|\d{4,})[a-z]+")
_BLANK_COLOUR = re.compile(r"transparent|white|#fff(?:fff)?|rgb\(255[, ]+255[, ]+255\)")
_INLINE_RANK = (1_000_000, 0, 0)


class Styles:
    """A page's style sheets and `style` attributes, by the rules of the cascade."""

    def __init__(self, tree: LexborHTMLParser, sheets: Sequence[str], on_white: bool) -> None:
        """`on_white` says that nothing on the page has a background."""
        self._on_white = on_white
        self._matched: dict[int, list[tuple[bool, tuple[int, ...], str, str]]] = defaultdict(list)
        if not sheets:
            return
        classes = {
            c for n in tree.css("[class]") for c in (n.attributes["class"] or "").lower().split()
        }
        for sheet in sheets:
            for selector, needed, declared in _selectors(sheet, on_white):
                if needed and needed not in classes:
                    continue  # most of a site's rules are for other pages
                try:
                    nodes = tree.css(selector)
                except SelectolaxError:
                    continue  # a browser, too, passes over a selector that it does not know
                rank = _specificity(selector)
                for node in nodes:
                    self._matched[node.mem_id] += [(i, rank, k, v) for i, k, v in declared]

    def of(self, node_id: int, inline: str | None) -> Style:
        """What is declared for one element, whose `style` attribute is `inline`."""
        found = self._matched.get(node_id, [])
        if inline:
            declared = _declarations(inline, self._on_white)
            found = found + [(i, _INLINE_RANK, k, v) for i, k, v in declared]
        return {name: value for *_, name, value in sorted(found, key=lambda entry: entry[:2])}


@lru_cache(maxsize=16)  # a site's pages share their sheets
def _selectors(sheet: str, on_white: bool) -> list[tuple[str, str, _Declared]]:
    """Each selector that matters, a class that it needs (or ""), and what it declares."""
    found = []
    for selectors, block in _rules(sheet):
        declared = _declarations(block, on_white)
        for selector in _SELECTOR.findall(selectors) if declared else ():
            needed = re.match(r"\s*\w*\.([\w-]+)(?![\w\\-])", selector)
            found.append((selector.strip(), needed[1].lower() if needed else "", declared))
    return found


def _declarations(block: str, on_white: bool) -> _Declared:
    return [
        (bool(important), name.removesuffix("-line").removesuffix("-type"), value.strip())
        for name, value, important in _DECLARATION.findall(without_comments(block).lower())
        if name != "color" or on_white  # on a background, any colour may be legible
    ]


def without_comments(css: str) -> str:
    return _COMMENT.sub("", css)


def hides_all(style: Mapping[str, str]) -> bool:
    """Whether nothing inside the element can be seen, whatever its children declare."""
    if not style:
        return False
    moved = style.get("position") in ("absolute", "fixed", "relative")
    offsets = ("left", "top", "text-indent") if moved else ("text-indent",)
    flat = any(_ZERO.fullmatch(style.get(name, "")) for name in ("height", "max-height"))
    return bool(
        style.get("display") == "none"
        or "line-through" in style.get("text-decoration", "")
        or _ZERO.fullmatch(style.get("opacity", ""))
        or (flat and style.get("overflow") == "hidden")
        or any(_FAR_OFF.fullmatch(style.get(name, "")) for name in offsets)
    )


def hiding(style: Mapping[str, str], inherited: frozenset[str]) -> frozenset[str]:
    """The inherited properties that hide an element's own text. A child may set them back."""
    hides = dict.fromkeys(inherited, True)
    if style.get("visibility", "inherit") != "inherit":
        hides["visibility"] = style["visibility"] in ("hidden", "collapse")
    if "font-size" in style:
        hides["font-size"] = bool(_ZERO.fullmatch(style["font-size"]))
    if (colour := style.get("color", "inherit")) != "inherit":
        hides["color"] = bool(_BLANK_COLOUR.fullmatch(colour))
    return frozenset(name for name, hidden in hides.items() if hidden)


def _rules(sheet: str) -> Iterator[tuple[str, str]]:
    """The selectors and the declarations of each rule that applies on a screen."""
    parts = _BRACE.split(without_comments(sheet))
    opened: list[tuple[str, bool]] = []  # each open block's prelude, and whether it applies
    for text, brace in zip(parts[::2], [*parts[1::2], "}"], strict=True):
        if brace == "{":
            prelude = text.rpartition(";")[2].strip()
            applies = not opened or (opened[-1][1] and opened[-1][0].startswith("@"))
            if prelude.startswith("@media"):
                applies = applies and on_screen(prelude.removeprefix("@media"))
            elif prelude.startswith("@"):
                applies = applies and prelude.startswith("@layer")
            opened.append((prelude, applies))
        elif opened:
            prelude, applies = opened.pop()
            if applies and not prelude.startswith("@"):
                yield prelude, text


def on_screen(media: str) -> bool:
    return any(
        not re.search(r"print|speech", query) and not _OTHER_MEDIA.search(query)
        for query in media.lower().split(",")
    )


def _specificity(selector: str) -> tuple[int, ...]:
    names = re.findall(r"(?:^|[\s>+~])[a-zA-Z]", selector)
    return selector.count("#"), sum(map(selector.count, ".[:")), len(names)
