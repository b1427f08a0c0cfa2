"""CSV and TSV: files with a header, and the benchmarks' files that have none."""

import csv
import io
import operator
import re
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from galm.export import FORMULA
from galm.readers import cells, fields
from galm.readers.sources import HEAD_BYTES, Source
from galm.readers.tally import Tally, quoted

SEPARATORS = ",\t;|"
TITLE_LINES = 50  # that may stand above the header


class Layout(NamedTuple):
    separator: str
    places: dict[str, int]  # of each field in a row
    width: int
    above: int = 0  # lines before the first check-in
    header: tuple[str, ...] = ()
    encoding: str | None = None  # where the format fixes one


# Files without a header, by their width: a time that tells them, their fields, and their encoding.
HEADERLESS = {
    8: (
        r"\w{3} \w{3} \d\d [\d:]+ \+0000 \d{4}",
        "user_id poi_id - category latitude longitude zone utc_time",
        "latin-1",
    ),
    5: (r"\d{4}-\d\d-\d\dT[\d:]+Z", "user_id utc_time latitude longitude poi_id", None),
}
BENCHMARK_COLUMNS = {"poicatid", "poicatname", "normindaytime", "pseudosessiontrajectoryid"}  # GETNext's, STHGCN's
SPLIT_IN_NAME = r"(?:^|[\W_])(train|val|test)(?:id|idate|idation)?(?:[\W_]|$)"


def read(source: Source, tally: Tally) -> Iterator[pa.Table]:
    head = source.head.decode(tally.options.encoding or source.encoding, "replace")
    if not head.strip():
        raise tally.other_kind("the file is empty")
    if "\0" in head:
        raise tally.other_kind("this is no text file; save it as CSV")
    lines = re.split(r"\r\n|\r|\n", head)[: -1 if len(source.head) == HEAD_BYTES else None][:TITLE_LINES]
    layout = _layout(lines, tally)
    unmarked = source.encoding == "utf-8"
    encoding = tally.options.encoding or (unmarked and layout.encoding) or source.encoding
    split = re.search(SPLIT_IN_NAME, source.name.lower())
    is_benchmark = "split" not in layout.places and BENCHMARK_COLUMNS & set(map(fields.key, layout.header))

    text = io.TextIOWrapper(source.stream, encoding, newline="")
    try:
        for rows in cells.batches(list(layout.places), _records(text, layout, tally)):
            for name in {"user_id", "poi_id", "name", "category", "trajectory_id"} & set(layout.places):
                rows = cells.put(rows, **{name: pc.replace_substring_regex(rows[name], f"^'({FORMULA})", r"\1")})
            yield cells.put(rows, split=pa.repeat(split[1], len(rows))) if split and is_benchmark else rows
    except UnicodeError:
        source.stream.seek(0)
        marked = io.TextIOWrapper(source.stream, encoding, errors="replace", newline="")
        row = next((row for row, line in enumerate(marked, 1) if "\ufffd" in line), None)
        cause = (
            f"the text is not {encoding.upper()}; save it as CSV UTF-8, or name its encoding, as in --encoding cp1252"
        )
        raise tally.error(cause, row) from None


def _layout(lines: list[str], tally: Tally) -> Layout:
    """The first line that names enough fields, or has the shape of a known file without a header."""
    named = tally.options.columns
    best = Layout(",", {}, 0)
    for above, line in enumerate(lines):
        for separator in SEPARATORS:
            row = tuple(cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
            if layout := _headerless(row, separator, tally):
                # A line of data above this one is broken, and must be told as such rather than taken for a title.
                data = (place for place, line in enumerate(lines) if re.search(rf"\d.*[{separator}].*\d", line))
                return layout._replace(above=min(above, next(data, above)))
            layout = Layout(
                separator, _sthgcn_time(row, lines) | fields.recognise(row, named), len(row), above + 1, row
            )
            if not fields.lacking(layout.places) and named.keys() <= layout.places.keys():
                return _without_rivals(layout, tally)
            best = max(best, layout, key=lambda layout: (len(layout.places), len(layout.header)))
    header = ", ".join(quoted(name, 20) for name in best.header[:12])
    for field in named.keys() - best.places.keys():
        raise tally.other_kind(f"there is no column {quoted(named[field])} among {header}")
    lacking = fields.lacking(best.places)
    raise tally.other_kind(f"no column gives {' or '.join(lacking)} among {header}; use --column {lacking[0]}=NAME")


def _headerless(row: tuple[str, ...], separator: str, tally: Tally) -> Layout | None:
    named = tally.options.columns
    if named:
        places = fields.recognise([""] * len(row), named)
        if len(places) < len(named) or fields.lacking(places):
            return None
        latitude = row[places.get("latitude", places.get("coordinates", 0))]
        return Layout(separator, places, len(row)) if re.search(r"\d", latitude) else None
    width = max((place + 1 for place, cell in enumerate(row) if cell), default=0)
    if width not in HEADERLESS:
        return None
    time, names, encoding = HEADERLESS[width]
    places = {name: place for place, name in enumerate(names.split()) if name != "-"}
    is_degrees = all(re.fullmatch(r"-?\d+([.,]\d+)?", row[places[name]]) for name in ("latitude", "longitude"))
    if is_degrees and re.fullmatch(time, row[places["utc_time"]]):
        return Layout(separator, places, width, encoding=encoding)
    return None


def _without_rivals(layout: Layout, tally: Tally) -> Layout:
    keys = list(map(fields.key, layout.header))
    for field, place in layout.places.items():
        if field not in tally.options.columns and keys.count(keys[place]) > 1:
            cause = f"two columns are named {quoted(layout.header[place])}; choose by number, as in --column {field}="
            raise tally.error(f"{cause}{place + 1}", layout.above)
    return layout


def _sthgcn_time(row: tuple[str, ...], lines: list[str]) -> dict[str, int]:
    """STHGCN's `UTCTimeOffset` is the local time, except in its Gowalla files, where no offset was added."""
    keys = list(map(fields.key, row))
    if not {"utctimeoffset", "pseudosessiontrajectoryid"} <= set(keys):
        return {}
    return {"utc_time" if any("/categories/" in line for line in lines) else "local_time": keys.index("utctimeoffset")}


def _records(text: io.TextIOWrapper, layout: Layout, tally: Tally) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Rows, numbered as a spreadsheet shows them, cut down to the cells that give fields."""
    for _ in range(layout.above):
        text.readline()
    reader = csv.reader(text, delimiter=layout.separator, strict=True, skipinitialspace=True)
    pick = operator.itemgetter(*layout.places.values())
    width, header = layout.width, layout.header and pick(layout.header)
    number = layout.above
    try:
        for number, row in enumerate(reader, layout.above + 1):
            if len(row) != width:
                if "".join(row[width:]).strip():
                    tally.broken(number, f"it has {len(row)} cells where {width} are expected (an unquoted separator?)")
                    continue
                row += [""] * (width - len(row))
            record = pick(row)
            if record == header:
                tally.skipped["repeating the header"] += 1
            elif row[0].startswith("#") and not "".join(row[2:]).strip():
                tally.skipped["with a comment"] += 1
            elif row[0].strip() or "".join(row).strip():
                yield number, record
    except csv.Error as error:
        raise tally.error(f"a quotation mark is not closed or stands inside a cell ({error})", number + 1) from None
