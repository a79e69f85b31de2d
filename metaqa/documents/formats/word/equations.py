"""Word's equations, written on one line."""

import re
from xml.etree.ElementTree import Element

from metaqa.documents.formats.typography import subscript, superscript
from metaqa.documents.formats.word.package import M, local_name


def equation_text(element: Element) -> str:
    """Such as `(a+b)/2` for a fraction, or `x²` for a power."""
    name = local_name(element)
    if name == "t":
        return element.text or ""
    if name in ("del", "moveFrom") or name.endswith("Pr"):
        return ""

    def setting(key: str, default: str) -> str:
        found = element.find(f"{M}{name}Pr/{M}{key}")
        return default if found is None else found.get(M + "val", default)

    parts = [equation_text(child) for child in element if not child.tag.endswith("Pr")]
    text = "".join(parts)
    match name:
        case "f":
            return " " + "/".join(map(_grouped, parts))
        case "sup" | "deg":
            return superscript(text if text.lstrip("-−").isdigit() else _grouped(text, "^"))
        case "sub" | "lim":
            return subscript(text) if text.isdigit() else _grouped(text, "_")
        case "rad":
            return "".join(parts[:-1]) + "√" + _grouped("".join(parts[-1:]))
        case "d":
            return (
                setting("begChr", "(") + setting("sepChr", "|").join(parts) + setting("endChr", ")")
            )
        case "nary":
            return setting("chr", "∫") + "".join(parts[:-1]) + " " + "".join(parts[-1:])
        case "m" | "eqArr" | "oMathPara":
            return "; ".join(parts)
        case "mr" | "func":
            return " ".join(parts)
    return text


def _grouped(text: str, operator: str = "") -> str:
    """In brackets, unless it is one name or number."""
    return text and operator + (text if re.fullmatch(r"[\w.]+", text) else f"({text})")
