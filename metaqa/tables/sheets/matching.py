"""Which document each row of a sheet is about."""

import logging
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property

from metaqa.documents.reading import Folder
from metaqa.errors import UserError, some
from metaqa.tables.cells import Digest
from metaqa.tables.corpus import Corpus, file_digest, text_digest
from metaqa.tables.headings import CHECKED
from metaqa.tables.sheets.reading import SheetRow

_log = logging.getLogger(__name__)
_EARLIER = " (another file)"  # after the name of a row whose file has been replaced
_FEW = 2  # unmarked rows, which a person may well have filled in for all their documents
_MOST = 0.8  # of the documents; some may be newer than our table, or deleted from it


def match_documents(
    rows: Sequence[SheetRow],
    names: Iterable[str],
    contents: Corpus | Mapping[str, Digest] | None = None,
) -> dict[str, SheetRow]:
    """Rows by their documents' own names. A row that matches none has a name that none has.

    A row with a digest goes to the document that it was written for, whatever that is named now.
    `contents` tells which that is: the documents themselves, or their digests by name.
    """
    documents = _Documents(list(names), {} if contents is None else contents)
    matched: dict[str, SheetRow] = {}
    moved, replaced = list[SheetRow](), list[str]()
    for row in sorted(rows, key=lambda row: not row.has_work):
        if not row.digest or not documents.has_digests or not row.has_work:
            _add(matched, documents.named(row), row)
        elif row.document in documents.names and documents.is_same(row.document, row.digest):
            _add(matched, row.document, row)
        else:
            moved.append(row)
    for row in moved:
        taken = {name for name, other in matched.items() if other.has_work}
        if not (name := documents.holding(row, taken)):
            name = row.document
            if name in documents.names and name not in taken and documents.is_unread(name):
                matched[name] = row
                continue
            replaced += [name] * (name in documents.names)
            while name in documents.names or name in taken:
                name += _EARLIER
        matched[name] = row
    if replaced:
        _log.warning(
            "%d rows were filled in for other files than now have their names, so they are kept at "
            "the table's end. If a file has only been edited, copy its cells to its new row: %s",
            *(len(replaced), some(replaced)),
        )
    if not isinstance(contents, Mapping | None):
        _check_for_bare_table(matched, documents.names)
    order = {id(row): number for number, row in enumerate(rows)}
    return dict(sorted(matched.items(), key=lambda pair: order[id(pair[1])]))


def _check_for_bare_table(matched: Mapping[str, SheetRow], names: Iterable[str]) -> None:
    """Our table without its last columns looks like a user's own, but lists the folder."""
    unmarked = [r.place for r in matched.values() if r.may_be_ours and r.labels and not r.checked]
    listed = [name in matched and matched[name].document == name for name in names]
    if len(unmarked) > _FEW and sum(listed) >= _MOST * len(listed) > 0:
        raise UserError(
            f"{unmarked[0]}: this looks like a table of `extract` whose last columns were deleted, "
            "so the model's cells cannot be told from yours. Undo that, or delete the rows with no "
            f"x; or, if every value is yours, shorten the heading `{CHECKED}` to `checked`"
        )
    if unmarked:
        _log.warning(
            "%d rows with no x count as yours, as the sheet has no record of the model's cells: %s",
            *(len(unmarked), some(unmarked, 1)),
        )


def _add(matched: dict[str, SheetRow], name: str, row: SheetRow) -> None:
    first = matched.setdefault(name, row)
    if first.labels and row.labels and first.labels != row.labels:
        raise UserError(f"{first.place} and {row.place} are both for {name}; keep one")
    if row.labels and not first.labels:
        matched[name] = row


class _Documents:
    """Looks documents up by the names that people give them, and by their digests."""

    def __init__(self, names: Sequence[str], contents: Corpus | Mapping[str, Digest]) -> None:
        self.names, self._contents = dict.fromkeys(names), contents
        self.has_digests = bool(contents)
        self._file_digest, self._text_digest = cache(self._of_file), cache(self._of_text)
        self._whole, self._short = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for name in names:
            self._whole[path := _plain(name)].add(name)
            for form in (path, posixpath.basename(path)):
                self._short[form].add(name)
                self._short[posixpath.splitext(form)[0]].add(name)

    def named(self, row: SheetRow) -> str:
        """People leave out the folder or the suffix, and change the case. One file must fit."""
        if row.document in self.names:
            return row.document
        typed = _plain(row.document)
        fits = self._whole.get(typed) or self._short.get(typed) or self._below_folder(typed)
        if len(fits) > 1 and (row.has_work or not row.is_ours):
            raise UserError(
                f"{row.place}: {row.document!r} may be {some(sorted(fits))}; write its whole path"
            )
        return next(iter(fits)) if len(fits) == 1 else row.document.strip()

    def holding(self, row: SheetRow, taken: set[str]) -> str | None:
        """The document that has the row's digest, and is not among those `taken`."""
        assert row.digest
        stem = posixpath.splitext(posixpath.basename(_plain(row.document.removesuffix(_EARLIER))))
        alike = sorted(self._short.get(stem[0], set()) - taken)
        copies = (name for name in self._by_file.get(row.digest.file, ()) if name not in taken)
        same = (name for name in alike if self.is_same(name, row.digest))
        return next(same, None) or next(copies, None)

    def is_same(self, name: str, digest: Digest) -> bool:
        return self._file_digest(name) == digest.file or self._text_digest(name) == digest.text

    def is_unread(self, name: str) -> bool:
        return not self._text_digest(name)

    def _below_folder(self, typed: str) -> set[str]:
        """A name may start above the documents' folder, as a whole path does."""
        parts = typed.split("/")
        for cut in range(1, len(parts)):
            is_inside = not self._folders or parts[cut - 1] in self._folders
            if is_inside and (found := self._whole.get("/".join(parts[cut:]))):
                return found
        return set()

    @cached_property
    def _folders(self) -> set[str]:
        """The name of the documents' folder, and of its target if it is a link."""
        if not isinstance(self._contents, Folder):
            return set()
        path = self._contents.path
        folder = path if path.is_dir() else path.parent
        return {_plain(folder.absolute().name), _plain(folder.resolve().name)}

    @cached_property
    def _by_file(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self.names:
            found[self._file_digest(name)].append(name)
        return found

    def _of_file(self, name: str) -> str:
        if isinstance(self._contents, Mapping):
            return self._contents[name].file if name in self._contents else ""
        return file_digest(self._contents.source(name))

    def _of_text(self, name: str) -> str:
        if isinstance(self._contents, Mapping):
            return self._contents[name].text if name in self._contents else ""
        document = self._contents.read(name)
        return text_digest(document.text) if document else ""


def _plain(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip()).casefold()
    return name.replace("\\", "/").removeprefix("./")
