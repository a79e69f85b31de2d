"""A page's style sheets. A linked one is read only if it is a file in the documents' folder."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from selectolax.lexbor import LexborHTMLParser

from metaqa.documents.formats.content import Place
from metaqa.documents.formats.html.styles import on_screen, without_comments
from metaqa.documents.formats.plain import evident_encoding

_MAX_BYTES = 16 * 2**20
_IMPORT = re.compile(
    r"""@import\s*(?:url\(\s*)?(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"');]+))\s*\)?([^;{]*)""",
    re.IGNORECASE,
)


class Sheets:
    """The CSS that applies on a screen, in the order of the cascade. Nothing is fetched."""

    def __init__(self, tree: LexborHTMLParser, place: Place | None) -> None:
        """`place` is None for a page that is embedded in another file."""
        self.texts: list[str] = []
        self.files: list[Path] = []
        self.unread: list[str] = []  # addresses, as they were written
        self._folder = place.folder.resolve() if place else None
        page = place.folder.resolve() / place.file.relative_to(place.folder) if place else None
        for base in tree.css("base[href]")[:1]:
            page = self._path(base.attributes["href"] or "", page)
        for node in tree.css("style, link[href]"):
            attributes = node.attributes
            if not on_screen(attributes.get("media") or ""):
                continue
            kinds = (attributes.get("rel") or "").lower().split()
            if node.tag == "style":
                self._add(node.text(), page)
            elif "stylesheet" in kinds and not {"alternate", "disabled"} & {*kinds, *attributes}:
                self._link(attributes["href"] or "", page)

    def _add(self, text: str, source: Path | None) -> None:
        imports = _IMPORT.findall(without_comments(text)) if "@import" in text.lower() else []
        for *address, media in imports:
            if on_screen(media):
                self._link("".join(address), source)
        self.texts.append(text)

    def _link(self, address: str, source: Path | None) -> None:
        path = self._path(address, source)
        if not address or path in self.files:
            return
        try:
            fits = path is not None and path.is_file() and path.stat().st_size <= _MAX_BYTES
            data = path.read_bytes() if path and fits else None
        except OSError:
            data = None
        if path is None or data is None:
            self.unread.append(address[:80])
            return
        self.files.append(path)
        self._add(data.decode(evident_encoding(data) or "cp1252", "replace"), path)

    def _path(self, address: str, source: Path | None) -> Path | None:
        """The file that an address in `source` names; None unless it is within the folder."""
        if self._folder is None or source is None:
            return None
        try:
            url = urlsplit(address.strip().replace("\\", "/"))
            if url.scheme or url.netloc:
                return None
            name = unquote(url.path) or source.name
            name += "index.html" * name.endswith("/")
            start = self._folder if name.startswith("/") else source.parent
            path = Path(os.path.normpath(start / name.lstrip("/")))
            if path.is_relative_to(self._folder):  # and again, once links are followed
                path = Path(os.path.realpath(path))
        except (OSError, ValueError):
            return None
        return path if path.is_relative_to(self._folder) else None
