"""Lists and objects that a CSV writer printed into one cell. They are parsed, never run."""

import ast
import json
import re
import warnings
from typing import Any

from metaqa.data.reading.json_values import DECODER
from metaqa.errors import UserError

_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")
      | (?P<skip>array\(|np\.\w+\(|dtype=[^)]{1,20}|[),\s])
      | (?P<word>-?\d+\.?\d*|None|nan)
      | (?P<mark>[\[\]{}:])
      | (?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)


def unpack(cell: str) -> Any:
    """The value that JSON, Python or NumPy would print as `cell`; else the cell itself."""
    for to_json in (str.strip, _python_to_json):
        try:
            return DECODER.decode(to_json(cell))
        except (ValueError, SyntaxError, RecursionError):
            continue
    if re.match(r"""\s*\[?\{\s*['"]""", cell):
        raise UserError(f"cannot read the answers {cell[:40]!r}; export the data as JSON Lines")
    return cell


def _python_to_json(cell: str) -> str:
    """Commas are put in afresh, since NumPy prints lists without them."""
    pieces: list[str] = []
    for token in _TOKEN.finditer(cell):
        piece = token[0]
        if token.lastgroup == "stray":
            raise ValueError(piece)
        if token.lastgroup == "skip":
            continue
        if token.lastgroup == "text":
            with warnings.catch_warnings(action="ignore"):  # about unknown escapes
                piece = json.dumps(ast.literal_eval(piece))
        elif token.lastgroup == "word":
            piece = "null" if piece.isalpha() else json.dumps(piece)
        if pieces and pieces[-1] not in "[{:" and piece not in "]}:":
            pieces.append(",")
        pieces.append(piece)
    return "".join(pieces)
