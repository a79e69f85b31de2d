"""Characters in symbol fonts, where a code means something other than its usual letter."""

UNKNOWN = "\ufffd"
_LATIN = "ABGDEZHQIKLMNXOPRSTUFCYWabgdezhqiklmnxoprstufcyw"
_GREEK = "ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩαβγδεζηθικλμνξοπρστυφχψω"
_FONTS = {
    "symbol": {same: same for same in "!#%&()+,./0123456789:;<=>?[]_{|}°±"}
    | dict(zip(_LATIN, _GREEK, strict=True))
    | dict(zip("-£³´¸¹»¥®¬·¢²¾Öå\xa0ÒÓÔâãä", "−≤≥×÷≠≈∞→←•′″—√∑€®©™®©™", strict=True)),
    "wingdings": dict(zip("oqr¨¡mxýþüûl§\x9fnØàè(*", "☐☐☐☐○○☒☒☑✓✗●▪•■➢→→☎✉", strict=True)),
    "wingdings 2": dict(zip("£*OPQRST", "☐☐✗✓☒☑☒☒", strict=True)),
    "wingdings 3": {},
    "webdings": dict(zip("acr", "✓☐✗", strict=True)),
}


def is_symbol_font(font: str) -> bool:
    return font.lower() in _FONTS


def symbol(character: str, font: str) -> str:
    """What the font shows for it. Word stores such a code as it is, or with 0xF000 added."""
    private = "\uf000" <= character <= "\uf0ff"
    if not private and (character > "\xff" or not is_symbol_font(font)):
        return character
    code = chr(ord(character) & 0xFF)
    return code if code in " \t\n" else _FONTS.get(font.lower(), {}).get(code, UNKNOWN)
