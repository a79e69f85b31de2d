"""Noticing layers (optional content) that are switched off.

PDFium gives the text of every layer and has no call for a layer's state, so this looks for the
entries that switch one off.
"""

import io
import re
from contextlib import suppress

import pypdfium2

# A list of layers that is not empty, a reference to a list, or the state of all or of one.
_OFF = re.compile(rb"/OFF\s*(?:\[\s*)?\d|/(?:Base|View)State\s*/OFF")


def has_layer_off(pdf: pypdfium2.PdfDocument, data: bytes) -> bool:
    """`data` holds the bytes of the file that `pdf` was opened from."""
    if b"/ObjStm" in data:  # its entries are compressed, and PDFium saves them plainly
        with suppress(pypdfium2.PdfiumError):
            pdf.save(copy := io.BytesIO())
            data = copy.getvalue()
    return b"/OCProperties" in data and _OFF.search(data) is not None
