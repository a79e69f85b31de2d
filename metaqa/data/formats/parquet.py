"""Parquet tables."""

from collections.abc import Iterator
from typing import Any

from metaqa.data.formats.columns import Columns
from metaqa.data.formats.text import check_size
from metaqa.errors import UserError


def rows(data: bytes, columns: Columns) -> Iterator[tuple[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    number = size = 0
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups))
        for batch in file.iter_batches(256):
            check_size(size := size + batch.nbytes)  # repeated values are stored only once
            for row in batch.to_pylist():
                number += 1
                yield f"row {number}", row
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise UserError(f"damaged Parquet data ({error}); export it again") from error
