"""The formatting that a paragraph or a run has, directly or through its styles."""

from xml.etree.ElementTree import Element

from metaqa.documents.formats.word.package import W, find, is_on, local_name, value

Format = dict[str, str]
_ERASERS = ("vanish", "strike", "dstrike")


class Styles:
    def __init__(self, part: Element) -> None:
        self._styles = {style.get(W + "styleId"): style for style in part.findall(W + "style")}
        self._defaults = _run_format(find(part, "docDefaults", "rPrDefault", "rPr"))
        self._formats: dict[str | None, Format] = {}
        self.default_paragraph_style = next(
            (
                name
                for name, style in self._styles.items()
                if style.get(W + "type") == "paragraph" and is_on(style.get(W + "default"))
            ),
            None,
        )

    def lineage(self, name: str | None) -> list[Element]:
        """A style, and then each one that it is based on."""
        found: list[Element] = []
        while name and (style := self._styles.get(name)) is not None and style not in found:
            found.append(style)
            name = value(style, "basedOn")
        return found

    def is_shaded(self, style: str | None, properties: Element | None) -> bool:
        """Whether a paragraph has a background."""
        sources = [properties, *(find(each, "pPr") for each in self.lineage(style))]
        return any(find(source, "shd") is not None for source in sources)

    def run_format(self, paragraph_style: str | None, properties: Element | None) -> Format:
        """The properties of a run, each by the name of its element."""
        direct = _run_format(properties)
        return (
            self._defaults
            | self._inherited(paragraph_style)
            | self._inherited(direct.get("rStyle"))
            | direct
        )

    def _inherited(self, name: str | None) -> Format:
        if name not in self._formats:
            self._formats[name] = {}
            for style in reversed(self.lineage(name)):
                self._formats[name] |= _run_format(find(style, "rPr"))
        return self._formats[name]


def is_erased(run_format: Format) -> bool:
    """Whether text in this format is hidden or struck out."""
    return any(is_on(run_format.get(name)) for name in _ERASERS)


def is_white(run_format: Format) -> bool:
    """Whether text in this format is white, with no background of its own."""
    shaded = "shd" in run_format or "highlight" in run_format
    return run_format.get("color", "").upper() == "FFFFFF" and not shaded


def _run_format(properties: Element | None) -> Format:
    return {
        local_name(child): child.get(W + ("ascii" if child.tag == W + "rFonts" else "val"), "")
        for child in (() if properties is None else properties)
    }
