"""From a file's bytes to its text, by its suffix."""

from collections.abc import Callable
from importlib import import_module

from metaqa.documents.formats.content import Content, Place
from metaqa.errors import UserError

PLAIN, PICTURES = (".txt", ".md", ".markdown"), (".png", ".jpg", ".jpeg", ".tif", ".tiff")
# Each reader's module is imported on first use, as some need an extra.
READERS = {
    **dict.fromkeys(PLAIN, ("plain", "read_plain")),
    **dict.fromkeys((".html", ".htm"), ("html.page", "read_html")),
    ".pdf": ("pdf.document", "read_pdf"),
    ".docx": ("word.body", "read_word"),
    ".eml": ("mail", "read_mail"),
    **dict.fromkeys(PICTURES, ("pictures", "read_picture")),
}


def parse(data: bytes, suffix: str, encoding: str, place: Place | None = None) -> Content:
    """A UserError says why it cannot be read. An ImportError means that an extra is missing."""
    module, function = READERS[suffix]
    reader: Callable[..., Content] = getattr(
        import_module(f"metaqa.documents.formats.{module}"), function
    )
    try:
        return reader(data, encoding, *[place] * (module == "html.page"))  # for its style sheets
    except (UserError, ImportError):
        raise
    except Exception as error:  # each library passes on whatever its parsers raise
        raise damaged(error) from error


def damaged(error: Exception) -> UserError:
    cause = (str(error).strip() or type(error).__name__).splitlines()[0]
    return UserError(f"it is damaged, or cannot be opened ({cause})")
