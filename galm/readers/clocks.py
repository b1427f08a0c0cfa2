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
        rows = _read_zones(rows, tally)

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
        rows = cells.put(rows, local=clock, offset=np.where(offset == 0, np.nan, offset))
    else:  # an offset fixes the moment, but is often the exporter's own rather than the place's
        wanted = np.isnan(utc) & np.isnan(local)
        naive = wanted & np.isnan(offset)
        rows = cells.put(rows, utc=np.where(wanted, clock - offset, utc), local=np.where(naive, clock, local))
        if (naive & ~np.isnan(clock)).any():
            tally.note("Times without a zone were taken as local.")
    unread = np.isnan(clock) & ~cells.blank(rows[name])
    cause = "cannot read {} as a date with a time of day, such as 2024-01-31 18:30"
    return tally.refuse(rows, unread, name, cause)


def _read_zones(rows: pa.Table, tally: Tally) -> pa.Table:
    """A zone cell is a name such as Asia/Tokyo, or an offset: +09:00, or a number of hours, minutes or seconds."""
    needed = np.isnan(_get(rows, "utc") + _get(rows, "local"))
    if not needed.any():
        return rows
    number = cells.numbers(rows["zone"])
    number[cells.matches(rows["zone"], r"[+-]\d{4}") & (np.abs(number) < 1800)] = np.nan  # +0900 is no 900 minutes
    unit = np.select(
        [np.abs(number) <= 14, np.abs(number) <= 14 * 60, np.abs(number) <= 14 * 3600], [3600, 60, 1], np.nan
    )
    offset = np.where(np.isnan(number), times.written_offsets(rows["zone"]), number.clip(-1e6, 1e6) * unit)
    is_offset = cells.matches(rows["zone"], r"(utc|gmt)?[+\-\x{2212}]?[\d:.,]+")
    # "UTC" says how the times are written, not what the clocks at the place showed.
    in_utc = needed & cells.matches(rows["zone"], "z|utc|gmt|etc/utc") & np.isnan(_get(rows, "utc"))
    rows = cells.put(
        rows,
        utc=np.where(in_utc, _get(rows, "local"), _get(rows, "utc")),
        local=np.where(in_utc, np.nan, _get(rows, "local")),
        offset=np.where(is_offset, offset, _get(rows, "offset")),
    )
    return tally.refuse(
        rows, needed & is_offset & ~(np.nan_to_num(offset, nan=1) % 900 == 0), "zone", "{} is no offset from UTC"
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
