"""Records as tables of text: what every format hands on, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BATCH_LENGTH = 10_000_000  # characters, with each row counted as ROW_WEIGHT more
ROW_WEIGHT = 100
Text: TypeAlias = pa.Array | pa.ChunkedArray


def batches(names: Sequence[str], records: Iterable[tuple[int, Sequence[str]]]) -> Iterator[pa.Table]:
    """Numbered records as tables with a column for each of `names`, and their numbers in `row`."""
    numbers: list[int] = []
    cells: list[str] = []  # flat, since the garbage collector would walk a list of rows over and over

    def table() -> pa.Table:
        text = pc.utf8_trim(pa.array(cells, pa.large_string()), " \t\r\n\xa0\u202f\u200b\u3000\ufeff")
        columns = {name: text.take(np.arange(place, len(text), len(names))) for place, name in enumerate(names)}
        return pa.table(columns | {"row": pa.array(numbers, pa.int64())})

    length = 0
    for number, record in records:
        numbers.append(number)
        cells += record
        length += len("".join(record)) + ROW_WEIGHT
        if length > BATCH_LENGTH:
            yield table()
            numbers, cells, length = [], [], 0
    if numbers:
        yield table()


def matches(text: Text, pattern: str) -> np.ndarray:
    """Which cells are `pattern` from end to end, in any case."""
    return np.asarray(pc.match_substring_regex(text, f"(?is)^(?:{pattern})$"), dtype=bool)


def blank(text: Text) -> np.ndarray:
    return np.asarray(pc.binary_length(text)) == 0


def numbers(text: Text) -> np.ndarray:
    """Decimal numbers, with a point or a comma. Anything else gives NaN."""
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "\N{MINUS SIGN}", "-")
    valid = matches(text, r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
    return np.asarray(pc.if_else(valid, text, None).cast(pa.float64())).copy()


def put(rows: pa.Table, **columns: Text | np.ndarray) -> pa.Table:
    """`rows` with these columns added or replaced."""
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | columns)
