"""JSON: GeoJSON points, Swarm's export, Google Timeline's visits, and plain lists of records."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

from galm.readers import cells, fields
from galm.readers.entries import NO_VISIT, Record, get, phone_visit, swarm_checkin, takeout_visit, text
from galm.readers.sources import Source
from galm.readers.tally import RAW_TRACK, Tally

Convert = Callable[[Any], Record | str]  # a text is the reason why the entry is no visit
LIST_PATHS = ((), ("items",), ("checkins",), ("checkins", "items"), ("response", "checkins", "items"))
SAMPLED = 100  # entries that tell what a list holds


class Feature(NamedTuple):
    """A GeoJSON feature, converted while the file is parsed, which halves the memory that a large one takes."""

    record: Record | str


class NamedFields:
    """Converts the objects whose keys are a user's own: GeoJSON properties and plain records."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.places = lru_cache(256)(lambda keys: fields.recognise(keys, tally.options.columns).items())

    def plain(self, entry: Any) -> Record:
        if not isinstance(entry, dict):
            return {}
        values = list(entry.values())
        return {name: sys.intern(text(values[at])) for name, at in self.places(tuple(entry)) if values[at] is not None}

    def feature(self, entry: Any) -> Record | str:
        if isinstance(entry, Feature):
            return entry.record
        properties, geometry = get(entry, "properties"), get(entry, "geometry")
        if isinstance(properties, dict) and ("google_maps_url" in properties or "Google Maps URL" in properties):
            raise self.tally.other_kind("these are places saved or reviewed in Google Maps, not visits")
        if (shape := get(geometry, "type")) not in ("Point", None):
            return NO_VISIT if shape in ("LineString", "MultiLineString") else "with a shape that is no point"
        record, position = self.plain(properties), get(geometry, "coordinates")
        record["longitude"], record["latitude"] = get(position, 0), get(position, 1)
        return record

    def early(self, value: dict) -> dict | Feature:
        return Feature(self.feature(value)) if value.get("type") == "Feature" else value


def read(source: Source, tally: Tally) -> Iterator[pa.Table]:
    named = NamedFields(tally)
    entries, convert = _recognise(_load(source, named, tally), source, named, tally)
    tally.unit = "entry"
    tally.spend("lines", len(entries))
    records = {}
    reasons: Counter[str] = Counter()
    for number, entry in enumerate(entries, 1):
        entries[number - 1] = None  # its record takes its place in memory
        record = convert(entry)
        if isinstance(record, str):
            reasons[record] += 1
        elif record:
            records[number] = record
        else:
            tally.broken(number, "it has no position and no time")
    if not records and reasons.keys() == {NO_VISIT} and not source.in_archive:
        raise tally.other_kind(RAW_TRACK)
    tally.skipped += reasons
    given = {name for record in records.values() for name, value in record.items() if value is not None}
    if records and (lacking := fields.lacking(given) or sorted(tally.options.columns.keys() - given)):
        raise tally.other_kind(f"no entry gives {' or '.join(lacking)}; use --column {lacking[0]}=NAME")
    names = [name for name in fields.ALIASES if name in given]
    texts = ((number, [text(record.get(name)) for name in names]) for number, record in records.items())
    yield from cells.batches(names, texts)


def _load(source: Source, named: NamedFields, tally: Tally) -> Any:
    # Numbers stay as written, so that long ids keep every digit.
    decoder = json.JSONDecoder(object_hook=named.early, parse_float=str, parse_int=str, parse_constant=str)
    try:
        return decoder.decode(source.stream.read().decode(source.encoding))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise tally.error(f"the JSON is broken or cut off at {where} ({error.msg})") from None
    except UnicodeError:
        raise tally.error("the text is not UTF-8, as JSON must be") from None
    except RecursionError:
        raise tally.error("the JSON is nested too deeply") from None


def _recognise(document: Any, source: Source, named: NamedFields, tally: Tally) -> tuple[list, Convert]:
    if isinstance(document, Feature):
        return [document], named.feature
    by_key: dict[str, Convert] = {
        "features": named.feature,
        "timelineObjects": takeout_visit,
        "semanticSegments": phone_visit,
    }
    for key, convert in by_key.items():
        if isinstance(entries := get(document, key), list):
            return entries, convert
    if get(document, "locations", 0, "latitudeE7") or get(document, "rawSignals") or get(document, "coordinates"):
        raise tally.other_kind(RAW_TRACK)
    entries = next((found for path in LIST_PATHS if isinstance(found := get(document, *path), list)), [])
    keys = {key for entry in entries[:SAMPLED] if isinstance(entry, dict) for key in entry}
    if isinstance(get(entries, 0), Feature):
        return entries, named.feature
    if "startTime" in keys and keys & {"visit", "activity", "timelinePath"}:
        return entries, phone_visit
    if "createdAt" in keys and any(isinstance(get(entry, "venue"), dict) for entry in entries[:SAMPLED]):
        # Swarm's archive has tips and photos of nearly the same shape.
        if "timeZoneOffset" in keys or "checkin" in source.name.lower() or not source.in_archive:
            return entries, swarm_checkin
    elif not fields.lacking(fields.recognise(list(keys), tally.options.columns)):
        return entries, named.plain
    raise tally.other_kind("this JSON is not GeoJSON, a Swarm export, a Google Timeline or a list of check-ins")
