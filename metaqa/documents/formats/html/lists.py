"""The numbers that a browser puts before the items of a list."""

from collections.abc import Mapping

from selectolax.lexbor import LexborNode

from metaqa.documents.formats.typography import roman

_TYPES = {"a": "lower-alpha", "A": "upper-alpha", "i": "lower-roman", "I": "upper-roman"}
_TYPES["1"] = "decimal"
_BULLETS = {"none", "disc", "circle", "square"}
_KINDS = {*_TYPES.values(), *_BULLETS, "lower-latin", "upper-latin", "decimal-leading-zero"}


class ListCounter:
    """Counts the items of one `<ol>` or `<ul>`."""

    def __init__(self, node: LexborNode, style: Mapping[str, str]) -> None:
        attributes = node.attributes
        self._kind = _kind(node, style) or ("decimal" if node.tag == "ol" else "disc")
        self._step = -1 if "reversed" in attributes else 1
        first = sum(child.tag == "li" for child in node.iter()) if self._step < 0 else 1
        self._next = _integer(attributes.get("start"), first)

    def marker(self, item: LexborNode, style: Mapping[str, str]) -> str:
        """The next item's number with its stop and a space; nothing for a bullet."""
        number = _integer(item.attributes.get("value"), self._next)
        self._next = number + self._step
        kind = _kind(item, style) or self._kind
        if kind in _BULLETS:
            return ""
        text = f"{number:02}" if kind.endswith("zero") else str(number)
        if kind.endswith("roman"):
            text = roman(number)
        elif kind.endswith(("alpha", "latin")) and number > 0:
            text = ""
            while number:  # z, aa, ab
                number, letter = divmod(number - 1, 26)
                text = chr(ord("a") + letter) + text
        return f"{text.upper() if kind.startswith('upper') else text}. "


def _kind(node: LexborNode, style: Mapping[str, str]) -> str | None:
    declared = (word for word in style.get("list-style", "").split() if word in _KINDS)
    return next(declared, None) or _TYPES.get(node.attributes.get("type") or "")


def _integer(text: str | None, default: int) -> int:
    try:
        return int(text or "")
    except ValueError:
        return default
