"""The CSS that decides whether, and where, an element's text is seen on a wide screen."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

Style = dict[str, str]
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
    """The page's own `<style>` sheets and `style` attributes, by the rules of the cascade."""

    def __init__(self, tree: LexborHTMLParser, on_white: bool) -> None:
        """`on_white` says that nothing on the page has a background."""
        self._on_white = on_white
        self._matched: dict[int, list[tuple[bool, tuple[int, ...], str, str]]] = defaultdict(list)
        sheets = [s for s in tree.css("style") if _on_screen(s.attributes.get("media") or "")]
        if not sheets:
            return
        classes = {
            c for n in tree.css("[class]") for c in (n.attributes["class"] or "").lower().split()
        }
        for selectors, block in _rules("\n".join(sheet.text() for sheet in sheets)):
            declared = self._declarations(block)
            for selector in _SELECTOR.findall(selectors) if declared else ():
                needed = re.match(r"\s*\w*\.([\w-]+)(?![\w\\-])", selector)
                if needed and needed[1].lower() not in classes:
                    continue  # most of a site's rules are for other pages
                try:
                    nodes = tree.css(selector.strip())
                except SelectolaxError:
                    continue  # a browser, too, passes over a selector that it does not know
                rank = _specificity(selector)
                for node in nodes:
                    self._matched[node.mem_id] += [(i, rank, k, v) for i, k, v in declared]

    def of(self, node_id: int, inline: str | None) -> Style:
        """What is declared for one element, whose `style` attribute is `inline`."""
        found = self._matched.get(node_id, [])
        if inline:
            found = found + [(i, _INLINE_RANK, k, v) for i, k, v in self._declarations(inline)]
        return {name: value for *_, name, value in sorted(found, key=lambda entry: entry[:2])}

    def _declarations(self, block: str) -> list[tuple[bool, str, str]]:
        """Whether each is `!important`, its property and its value."""
        return [
            (bool(important), name.removesuffix("-line").removesuffix("-type"), value.strip())
            for name, value, important in _DECLARATION.findall(_COMMENT.sub("", block).lower())
            if name != "color" or self._on_white  # on a background, any colour may be legible
        ]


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
    parts = _BRACE.split(_COMMENT.sub("", sheet))
    opened: list[tuple[str, bool]] = []  # each open block's prelude, and whether it applies
    for text, brace in zip(parts[::2], [*parts[1::2], "}"], strict=True):
        if brace == "{":
            prelude = text.rpartition(";")[2].strip()
            applies = not opened or (opened[-1][1] and opened[-1][0].startswith("@"))
            if prelude.startswith("@media"):
                applies = applies and _on_screen(prelude.removeprefix("@media"))
            elif prelude.startswith("@"):
                applies = applies and prelude.startswith("@layer")
            opened.append((prelude, applies))
        elif opened:
            prelude, applies = opened.pop()
            if applies and not prelude.startswith("@"):
                yield prelude, text


def _on_screen(media: str) -> bool:
    return any(
        not re.search(r"print|speech", query) and not _OTHER_MEDIA.search(query)
        for query in media.lower().split(",")
    )


def _specificity(selector: str) -> tuple[int, ...]:
    names = re.findall(r"(?:^|[\s>+~])[a-zA-Z]", selector)
    return selector.count("#"), sum(map(selector.count, ".[:")), len(names)
