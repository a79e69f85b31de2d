"""The XML parts of a Word file, and the links between them."""

import io
import posixpath
import zipfile
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring

from metaqa.data.reading.text import check_size
from metaqa.errors import UserError

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_STRICT = {  # "Strict Open XML" has the same elements in other namespaces
    b"http://purl.oclc.org/ooxml/wordprocessingml/main": W,
    b"http://purl.oclc.org/ooxml/officeDocument/math": M,
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": R,
}
_MAX_UNPACKED_BYTES = 256 * 2**20


class Package:
    def __init__(self, data: bytes) -> None:
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise UserError("it is locked, or in Word's old format; save it as a plain .docx")
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        check_size(sum(part.file_size for part in self._zip.infolist()), _MAX_UNPACKED_BYTES)
        self._names = {name.lower(): name for name in self._zip.namelist()}
        self._main = self._links("").get("officeDocument", "word/document.xml")
        self._targets = self._links(self._main)

    def body(self) -> Element:
        return self._parse(self._main)

    def linked(self, key: str) -> Element:
        """The part with this link id, or of this type, such as `styles`. Empty if it is missing."""
        name = self._targets.get(key, "")
        return self._parse(name) if name.lower() in self._names else Element("missing")

    def linked_file(self, key: str) -> tuple[str, bytes | None]:
        """The name of the part with this link id, and its content if the file holds it."""
        name = self._targets.get(key, key)
        return name, self._read(name) if name.lower() in self._names else None

    def _read(self, name: str) -> bytes:
        return self._zip.read(self._names.get(name.lower(), name))

    def _parse(self, name: str) -> Element:
        data = self._read(name)
        for strict, usual in _STRICT.items():
            data = data.replace(strict, usual[1:-1].encode())
        return fromstring(data)

    def _links(self, source: str) -> dict[str, str]:
        """The names of the parts that `source` links to, by id and by type."""
        folder, file = posixpath.split(source)
        listing, links = posixpath.join(folder, "_rels", f"{file}.rels"), {}
        for link in self._parse(listing) if listing.lower() in self._names else ():
            target = posixpath.join("/", folder, unquote(link.get("Target", "")))
            for key in (link.get("Id", ""), link.get("Type", "").rpartition("/")[2]):
                links[key] = posixpath.normpath(target).lstrip("/")
        return links


def find(element: Element | None, *path: str) -> Element | None:
    """The descendant with this path of names in Word's namespace."""
    for name in path:
        element = None if element is None else element.find(W + name)
    return element


def value(element: Element | None, *path: str) -> str | None:
    """The `w:val` of that descendant: empty if it has none, and None if it is missing."""
    found = find(element, *path)
    return None if found is None else found.get(W + "val", "")


def is_on(setting: str | None) -> bool:
    """A switch is on if it is present, unless its value turns it off."""
    return setting not in (None, "0", "false", "off")


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
