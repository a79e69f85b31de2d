"""The numbers of clauses and list items, which Word computes and does not store."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

from metaqa.documents.formats.typography import roman
from metaqa.documents.formats.word.package import W, find, is_on, value
from metaqa.documents.formats.word.styles import Styles, is_erased

_LEVELS = 9
_ALPHABETS = {
    "Letter": "abcdefghijklmnopqrstuvwxyz",
    "russian": "абвгдежзиклмнопрстуфхцчшщыэюя",
}
_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
_ORDINALS = (
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth "
    "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)


class Numbering:
    """Counts a document's numbered paragraphs, which must be given in order.

    A paragraph names a list (`w:num`), and the list a definition (`w:abstractNum`). Lists of
    one definition count on from each other, except where one overrides a level's start.
    """

    def __init__(self, part: Element, styles: Styles) -> None:
        self._styles = styles
        self._lists = {num.get(W + "numId"): num for num in part.findall(W + "num")}
        self._definitions = {a.get(W + "abstractNumId"): a for a in part.findall(W + "abstractNum")}
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._used: set[tuple[str, int]] = set()
        self._resolved: dict[str, tuple[Element, dict[int, Element], dict[int, int]] | None] = {}

    def label(self, properties: Element | None, style: str | None) -> str:
        """Count a paragraph, and return its number as shown. A bullet is left out."""
        lineage = self._styles.lineage(style)
        sources = [properties, *(find(each, "pPr") for each in lineage)]
        name = next(filter(None, (value(s, "numPr", "numId") for s in sources)), "0")
        if name not in self._resolved:
            self._resolved[name] = self._resolve(name)
        if (resolved := self._resolved[name]) is None:
            return ""
        definition, levels, restarts = resolved
        linked = {value(level, "pStyle"): str(depth) for depth, level in levels.items()}
        depths = [value(properties, "numPr", "ilvl")]
        for each in lineage:
            depths += [linked.get(each.get(W + "styleId")), value(each, "pPr", "numPr", "ilvl")]
        if (depth := int(next(filter(None, depths), 0))) not in levels:
            return ""

        def start(at: int) -> int:
            return restarts.get(at, int(value(levels.get(at), "start") or 0))

        counts = self._counts[definition]
        if depth in restarts and (name, depth) not in self._used:
            counts.pop(depth, None)
        self._used.add((name, depth))
        for above in range(depth):
            counts.setdefault(above, start(above))
        counts[depth] = counts[depth] + 1 if depth in counts else start(depth)
        for below in range(depth + 1, _LEVELS):
            if depth < int(value(levels.get(below), "lvlRestart") or below):
                counts.pop(below, None)

        level = levels[depth]
        if _format(level) == "bullet" or is_erased(
            self._styles.run_format(None, find(level, "rPr"))
        ):
            return ""

        def shown(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            kind = _format(levels.get(at))
            if is_on(value(level, "isLgl")) and kind != "decimalZero":
                kind = "decimal"
            return numeral(counts.get(at, start(at)), kind)

        return re.sub(r"%(\d)", shown, value(level, "lvlText") or "")

    def _resolve(self, name: str) -> tuple[Element, dict[int, Element], dict[int, int]] | None:
        """A list's definition, its levels, and the starts that it overrides."""
        if (num := self._lists.get(name)) is None:
            return None
        definition = self._definitions.get(value(num, "abstractNumId"))
        for style in self._styles.lineage(value(definition, "numStyleLink"))[:1]:
            target = self._lists.get(value(style, "pPr", "numPr", "numId"))
            definition = self._definitions.get(value(target, "abstractNumId"))
        if definition is None:
            return None
        levels = {int(level.get(W + "ilvl", 0)): level for level in definition.findall(W + "lvl")}
        restarts = {}
        for override in num.findall(W + "lvlOverride"):
            depth = int(override.get(W + "ilvl", 0))
            if (level := find(override, "lvl")) is not None:
                levels[depth] = level
            if first := value(override, "startOverride"):
                restarts[depth] = int(first)
        return definition, {at: levels[at] for at in range(_LEVELS) if at in levels}, restarts


def numeral(number: int, kind: str) -> str:
    """A number in one of Word's formats; in digits, for a format that is not known here.

    >>> [numeral(28, kind) for kind in ("lowerLetter", "upperRoman", "ordinal")]
    ['bb', 'XXVIII', '28th']
    """
    text = str(number)
    alphabet = next((letters for key, letters in _ALPHABETS.items() if key in kind), "")
    if alphabet and 0 < number < 1000:
        turns, place = divmod(number - 1, len(alphabet))
        text = alphabet[place] * (turns + 1)
    elif kind.endswith("Roman"):
        text = roman(number)
    elif kind == "decimalZero":
        text = f"{number:02}"
    elif kind == "ordinal":
        text += {1: "st", 2: "nd", 3: "rd"}.get(0 if 10 < number % 100 < 14 else number % 10, "th")
    elif kind in ("cardinalText", "ordinalText") and 0 <= number <= 20:
        text = (_CARDINALS if kind == "cardinalText" else _ORDINALS).split()[number].title()
    elif kind in ("none", "bullet"):
        text = ""
    return text.upper() if "upper" in kind.lower() else text


def _format(level: Element | None) -> str:
    """The last is the fallback, where a newer Word offers a format of its own first."""
    formats = [] if level is None else list(level.iter(W + "numFmt"))
    return formats[-1].get(W + "val", "decimal") if formats else "decimal"
