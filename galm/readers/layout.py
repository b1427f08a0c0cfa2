"""How a table is laid out: its separator, where its rows begin, and which column gives which field."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from galm.readers import fields
from galm.readers.tally import Tally, quoted

SEPARATORS = ",\t;|"
TITLE_LINES = 50  # that may stand above the header
Row = tuple[str, ...]


class Layout(NamedTuple):
    separator: str
    places: dict[str, int]  # of each field in a row
    width: int
    above: int = 0  # lines before the first check-in
    header: Row = ()
    encoding: str | None = None  # where the format fixes one


_DEGREES = r"[-\u2212]?\d+[.,]\d+([eE][-+]?\d+)?"
_TIME = r".*\d:\d\d.*"
_TSMC2014 = {
    "user_id": r"[\d.,]+",
    "poi_id": r"\w*",
    "": r"\w*",
    "category": ".*",
    "latitude": _DEGREES,
    "longitude": _DEGREES,
    "zone": r"[-\u2212]?[\d.,]+",
    "utc_time": _TIME,
}
_SNAP = {
    "user_id": r"[\d.,]+",
    "utc_time": _TIME,
    "latitude": _DEGREES,
    "longitude": _DEGREES,
    "poi_id": r"[\da-f.,\s]+",
}
HEADERLESS = ((_TSMC2014, "latin-1"), (_SNAP, None))  # each column's field and look, and the file's encoding


def find(lines: list[str], tally: Tally) -> Layout:
    """From the first line that names enough fields, or else that looks like a known file without a header."""
    named = tally.options.columns
    best = Layout(",", {}, 0)
    for above, separator, row in _rows(lines):
        if (layout := _headerless(row, separator, tally)) and (start := _start(lines[: above + 1], layout)) is not None:
            return layout._replace(above=start)
        layout = Layout(separator, _sthgcn_time(row, lines) | fields.recognise(row, named), len(row), above + 1, row)
        if not fields.lacking(layout.places) and named.keys() <= layout.places.keys():
            _check_header(layout, tally)
            return layout
        best = max(best, layout, key=lambda layout: (len(layout.places), len(layout.header)))
    if any("\0" in line for line in lines):
        raise tally.other_kind("this is no text file; save it as CSV")
    header = _listed(best.header)
    for field in named.keys() - best.places.keys():
        raise tally.other_kind(f"there is no column {quoted(named[field])} among {header}")
    lacking = fields.lacking(best.places)
    raise tally.other_kind(f"no column gives {' or '.join(lacking)} among {header}; use --column {lacking[0]}=NAME")


def _rows(lines: list[str]) -> Iterator[tuple[int, str, Row]]:
    for above, line in enumerate(lines[:TITLE_LINES]):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            yield above, separator, tuple(cell.strip() for cell in cells)


def _headerless(row: Row, separator: str, tally: Tally) -> Layout | None:
    if named := tally.options.columns:  # by number
        places = fields.recognise([""] * len(row), named)
        if len(places) < len(named) or fields.lacking(places):
            return None
        latitude = row[places.get("latitude", places.get("coordinates", 0))]
        return Layout(separator, places, len(row)) if re.search(r"\d", latitude) else None
    for columns, encoding in HEADERLESS:
        width = len(columns)
        if len(row) >= width and not any(row[width:]) and all(map(re.fullmatch, columns.values(), row)):
            places = {field: place for place, field in enumerate(columns) if field}
            return Layout(separator, places, width, encoding=encoding)
    return None


def _start(lines: list[str], layout: Layout) -> int | None:
    """Where the rows of a file without a header begin, broken ones included. None if it has a header after all."""
    for above, row in enumerate(next(csv.reader([line], delimiter=layout.separator)) for line in lines):
        if sum(bool(cell.strip()) for cell in row) >= 3:
            return above if re.search(r"\d\d", "".join(row)) else None
    return len(lines) - 1


def _sthgcn_time(row: Row, lines: list[str]) -> dict[str, int]:
    """STHGCN's `UTCTimeOffset` is the local time, except in its Gowalla files, where no offset was added."""
    keys = list(map(fields.key, row))
    if not {"utctimeoffset", "pseudosessiontrajectoryid"} <= set(keys):
        return {}
    return {"utc_time" if any("/categories/" in line for line in lines) else "local_time": keys.index("utctimeoffset")}


def _check_header(layout: Layout, tally: Tally) -> None:
    keys = list(map(fields.key, layout.header))
    for field, place in layout.places.items():
        if field not in tally.options.columns and keys.count(keys[place]) > 1:
            cause = f"two columns are named {quoted(layout.header[place])}; choose by number, as in --column {field}="
            raise tally.error(f"{cause}{place + 1}", layout.above)
    unused = tuple(name for place, name in enumerate(layout.header) if name and place not in layout.places.values())
    if unused and not ("user_id" in layout.places and layout.places.keys() & {"poi_id", "name"}):
        tally.note(f"Columns not used: {_listed(unused)}; if one holds the user or the place, name it with --column.")


def _listed(names: Row) -> str:
    return ", ".join(quoted(name, 20) for name in names[:12]) + ", …" * (len(names) > 12)
