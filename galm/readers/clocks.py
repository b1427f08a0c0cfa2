"""Each check-in's UTC and local time, from whichever times its file gives."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galm.readers import cells, fields, times, zones
from galm.readers.tally import Tally

MAX_OFFSET = 15 * 3600
CLOCK_ALONE = r"\d\d?([:.h]\d\d)*([.,]\d+)?[\s\pZ]*([ap]\.? ?m\.?)?\s*(z|utc|[+-][\d:]+)?"


def resolve(rows: pa.Table, tally: Tally) -> pa.Table:
    """`rows` with `utc_time` and `local_time` in seconds."""
    rows = _with_dates(rows)
    columns = [name for name in fields.TIMES if name in rows.column_names]
    rows = tally.refuse(
        rows, np.all([cells.blank(rows[name]) for name in columns], axis=0), columns[0], "it has no time"
    )
    rows = cells.put(rows, **{name: np.full(len(rows), np.nan) for name in ("utc", "local", "offset")})
    for name in columns:
        if name == "time" and not (np.isnan(_get(rows, "utc")) & np.isnan(_get(rows, "local"))).any():
            continue  # a vaguer column adds nothing, and may mean something else
        rows = _read_column(rows, name, tally)
    if "zone" in rows.column_names:
        rows = _read_zones(rows)

    utc, local, offset = (_get(rows, name) for name in ("utc", "local", "offset"))
    for is_local, given, wanted in ((False, utc, local), (True, local, utc)):
        lacking = np.flatnonzero(np.isnan(wanted) & np.isnan(offset))
        if len(lacking):
            offset[lacking] = zones.offsets(given[lacking], _zones(rows.take(lacking)), is_local)
    utc, local = np.where(np.isnan(utc), local - offset, utc), np.where(np.isnan(local), utc + offset, local)
    apart = np.abs(local - utc) > MAX_OFFSET
    rows = cells.put(rows, utc=utc.astype(np.int64), local=local.astype(np.int64))
    rows = tally.refuse(rows, apart, columns[-1], "its UTC and local times are too far apart for any time zone")
    return cells.put(rows, utc_time=rows["utc"], local_time=rows["local"])


def _get(rows: pa.Table, name: str) -> np.ndarray:
    return rows[name].to_numpy().copy()


def _with_dates(rows: pa.Table) -> pa.Table:
    """Join a column of dates to those that hold only the time of day."""
    if "date" not in rows.column_names:
        return rows
    date = rows["date"]
    others = [name for name in fields.TIMES if name in rows.column_names and name != "date"]
    day = pc.replace_substring_regex(date, r"[T ]0?0:00(:00)?$", "")
    for name in others:
        joined = pc.binary_join_element_wise(day, rows[name], pa.scalar(" ", day.type))
        rows = cells.put(rows, **{name: pc.if_else(cells.matches(rows[name], CLOCK_ALONE), joined, rows[name])})
    return (rows if others else cells.put(rows, time=date)).drop_columns("date")


def _read_column(rows: pa.Table, name: str, tally: Tally) -> pa.Table:
    clock, offset = times.parse(rows, name, tally)
    utc, local = _get(rows, "utc"), _get(rows, "local")
    if name == "utc_time":
        rows = cells.put(rows, utc=clock - np.nan_to_num(offset))
    elif name == "local_time":  # +00:00 on a local time is how GETNext and many programs write "no zone"
        offset[offset == 0] = np.nan
        rows = cells.put(rows, local=clock, offset=offset)
        conflict = np.abs(clock - offset - utc) > 60
        rows = tally.refuse(rows, conflict, name, "the local time {} is not the same moment as the UTC time")
        clock = clock[~conflict]
    else:  # an offset fixes the moment, but is often the exporter's own rather than the place's
        wanted = np.isnan(utc) & np.isnan(local)
        naive = wanted & np.isnan(offset)
        rows = cells.put(rows, utc=np.where(wanted, clock - offset, utc), local=np.where(naive, clock, local))
        if (naive & ~np.isnan(clock)).any():
            tally.note("Times without a zone were taken as local.")
    unread = np.isnan(clock) & ~cells.blank(rows[name])
    cause = "cannot read {} as a date with a time of day, such as 2024-01-31 18:30"
    return tally.refuse(rows, unread, name, cause)


def _read_zones(rows: pa.Table) -> pa.Table:
    """Take the offsets among the zone cells: +09:00, or a number of hours, minutes or seconds."""
    zone, utc, local = rows["zone"], _get(rows, "utc"), _get(rows, "local")
    number = cells.numbers(zone).clip(-1e6, 1e6)
    size = np.abs(number)
    offset = number * np.select([size <= 14, size <= 14 * 60, size <= 14 * 3600], [3600, 60, 1], np.nan)
    as_clock = np.isnan(number) | (cells.matches(zone, r"[+-]\d{4}") & (size < 1800))  # +0900 is no 900 minutes
    offset[as_clock] = times.written_offsets(zone)[as_clock]
    is_utc = cells.matches(zone, "z|utc|gmt|etc/utc")  # says how the times are written, not what local clocks showed
    usable = (offset % 900 == 0) & ~is_utc  # for anything else, the zone's name or the position serves
    moved = is_utc & np.isnan(utc)
    return cells.put(
        rows,
        utc=np.where(moved, local, utc),
        local=np.where(moved, np.nan, local),
        offset=np.where(usable, offset, _get(rows, "offset")),
    )


def _zones(rows: pa.Table) -> np.ndarray:
    """The zone that each row names, or else that of its position."""
    found = np.full(len(rows), "", dtype=object)
    if "zone" in rows.column_names:
        named = rows["zone"].to_pandas()
        found = named.where(named.isin(zones.known() - {"Etc/UTC"}) & named.str.contains("/"), "").to_numpy(
            object, copy=True
        )
    if (lacking := found == "").any():
        found[lacking] = zones.at(_get(rows, "latitude")[lacking], _get(rows, "longitude")[lacking])
    return found
