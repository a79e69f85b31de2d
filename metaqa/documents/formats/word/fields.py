"""Word's fields and content controls: their values are seen, and their instructions are not."""

from xml.etree.ElementTree import Element

from metaqa.documents.formats.typography import check_box
from metaqa.documents.formats.word.package import W, find, is_on, value

_W14 = "{http://schemas.microsoft.com/office/word/2010/wordml}"
_UNFILLED = "____"


class Fields:
    """Follows complex fields, which run from a `begin` mark over `separate` to `end`, and nest."""

    def __init__(self) -> None:
        self._hiding: list[bool] = []  # for each open field, whether its text is passed over
        self._has_value: list[bool] = []  # for each, whether its value was in its first mark

    @property
    def hiding(self) -> bool:
        return any(self._hiding)

    def mark(self, element: Element) -> str:
        """Take a `w:fldChar`. Returns the value of a check box or drop-down list that it begins."""
        kind, shown = element.get(W + "fldCharType"), ""
        if kind == "begin":
            shown = "" if self.hiding else _form_value(find(element, "ffData"))
            self._hiding.append(True)
            self._has_value.append(bool(shown))
        elif self._hiding and kind == "separate":
            self._hiding[-1] = self._has_value[-1]
        elif self._hiding and kind == "end":
            del self._hiding[-1], self._has_value[-1]
        return shown


def control_value(control: Element) -> str | None:
    """What stands for a content control's own text: its check box, or a blank for its prompt."""
    properties = find(control, "sdtPr")
    box = None if properties is None else properties.find(_W14 + "checkbox")
    if box is not None:
        state = box.find(_W14 + "checked")
        return check_box(state is not None and is_on(state.get(_W14 + "val", "")))
    return _UNFILLED if is_on(value(properties, "showingPlcHdr")) else None


def _form_value(data: Element | None) -> str:
    if (box := find(data, "checkBox")) is not None:
        state = value(box, "checked")
        return check_box(is_on(value(box, "default") if state is None else state))
    if (choices := find(data, "ddList")) is not None:
        entries = [entry.get(W + "val", "") for entry in choices.findall(W + "listEntry")]
        chosen = int(value(choices, "result") or value(choices, "default") or 0)
        return "".join(entries[chosen : chosen + 1])
    return ""
