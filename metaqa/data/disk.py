"""Lists and dicts in a temporary database, for work whose memory must not grow with its input."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any


class Disk:
    """The database. It has no name on disk, so nothing is left of it even after a kill."""

    def __init__(self) -> None:
        self._database, self.owners = sqlite3.connect(""), count()
        self._database.execute("PRAGMA journal_mode = OFF")
        self._database.execute("CREATE TABLE items (owner, key, value, PRIMARY KEY (owner, key))")

    def run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise OSError(
                f"cannot use the temporary folder ({error}); make room in it, or set TMPDIR"
            ) from error

    def close(self) -> None:
        self._database.close()


class DiskDict:
    """As much of a dict as is needed. Keys are text, bytes or integers; values are JSON's."""

    def __init__(self, disk: Disk) -> None:
        self._run, self._owner = disk.run, next(disk.owners)

    def get(self, key: Any, default: Any = None) -> Any:
        query = "SELECT value FROM items WHERE owner = ? AND key = ?"
        row = self._run(query, self._owner, key).fetchone()
        return json.loads(row[0]) if row else default

    def __setitem__(self, key: Any, value: Any) -> None:
        upsert = "INSERT INTO items VALUES (?, ?, ?) ON CONFLICT (owner, key) DO UPDATE SET value ="
        self._run(f"{upsert} excluded.value", self._owner, key, json.dumps(value))

    def items(self, by_key: bool = False) -> Iterator[tuple[Any, Any]]:
        order = "key" if by_key else "rowid"
        query = f"SELECT key, value FROM items WHERE owner = ? ORDER BY {order}"
        return ((key, json.loads(value)) for key, value in self._run(query, self._owner))


class DiskList:
    """As much of a list as is needed. `pack` and `unpack` turn an item to JSON's types and back."""

    def __init__(
        self, disk: Disk, pack: Callable[[Any], Any] = str, unpack: Callable[[Any], Any] = str
    ) -> None:
        self._items, self._size, self._pack, self._unpack = DiskDict(disk), 0, pack, unpack

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (self._unpack(value) for _, value in self._items.items(by_key=True))

    def __getitem__(self, index: int | slice) -> Any:
        at = range(self._size)[index]
        return [self[i] for i in at] if isinstance(at, range) else self._unpack(self._items.get(at))

    def __setitem__(self, index: int, item: Any) -> None:
        self._items[index] = self._pack(item)

    def append(self, item: Any) -> None:
        self[self._size] = item
        self._size += 1
