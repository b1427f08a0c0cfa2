"""JSON: GeoJSON points, Swarm's export, Google Timeline's visits, and plain lists of records."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import pyarrow as pa

from galm.readers import cells, fields
from galm.readers.sources import Source
from galm.readers.tally import RAW_TRACK, Tally

Record = dict[str, Any]  # by field
Convert = Callable[[Any], Record | str]  # a text is the reason why the entry is no visit
NO_VISIT = "with a journey or a track, which is no visit"
TIMELINE_CATEGORIES = {"home": "Home (private)", "work": "Office"}  # in Foursquare's words, which the models know


def read(source: Source, tally: Tally) -> Iterator[pa.Table]:
    entries, convert = _recognise(_load(source, tally), source, tally)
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
    texts = ((number, [_text(record.get(name)) for name in names]) for number, record in records.items())
    yield from cells.batches(names, texts)


def _load(source: Source, tally: Tally) -> Any:
    try:  # numbers stay as written, so that long ids keep every digit
        return json.loads(
            source.stream.read().decode(source.encoding), parse_float=str, parse_int=str, parse_constant=str
        )
    except json.JSONDecodeError as error:
        raise tally.error(
            f"the JSON is broken or cut off at line {error.lineno}, column {error.colno} ({error.msg})"
        ) from None
    except UnicodeError:
        raise tally.error("the text is not UTF-8, as JSON must be") from None
    except RecursionError:
        raise tally.error("the JSON is nested too deeply") from None


def _recognise(document: Any, source: Source, tally: Tally) -> tuple[list, Convert]:
    @lru_cache(maxsize=256)
    def places(keys: tuple[str, ...]) -> dict[str, str]:
        return {name: keys[place] for name, place in fields.recognise(keys, tally.options.columns).items()}

    def plain(entry: Any) -> Record:
        return {name: entry[key] for name, key in places(tuple(entry)).items()} if isinstance(entry, dict) else {}

    def feature(entry: Any) -> Record | str:
        shape = _get(entry, "geometry", "type")
        if shape not in ("Point", None):
            return NO_VISIT if shape in ("LineString", "MultiLineString") else "with a shape that is no point"
        longitude, latitude = (_get(entry, "geometry", "coordinates", place) for place in (0, 1))
        return plain(_get(entry, "properties")) | {"latitude": latitude, "longitude": longitude}

    if _get(document, "type") == "Feature":
        return [document], feature
    if isinstance(entries := _get(document, "features"), list):
        if any(_get(entries, 0, "properties", key) for key in ("google_maps_url", "Google Maps URL")):
            raise tally.other_kind("these are places saved or reviewed in Google Maps, not visits")
        return entries, feature
    if isinstance(entries := _get(document, "timelineObjects"), list):
        return entries, _takeout_visit
    if isinstance(entries := _get(document, "semanticSegments"), list):
        return entries, _phone_visit
    if _get(document, "locations", 0, "latitudeE7") or _get(document, "rawSignals") or _get(document, "coordinates"):
        raise tally.other_kind(RAW_TRACK)
    for path in ((), ("items",), ("checkins",), ("checkins", "items"), ("response", "checkins", "items")):
        if isinstance(entries := _get(document, *path), list):
            keys = {key for entry in entries[:100] if isinstance(entry, dict) for key in entry}
            if "startTime" in keys and keys & {"visit", "activity", "timelinePath"}:
                return entries, _phone_visit
            if "createdAt" in keys and any(isinstance(_get(entry, "venue"), dict) for entry in entries[:100]):
                # Swarm's archive has tips and photos of the same shape.
                if source.in_archive and "timeZoneOffset" not in keys and "checkin" not in source.name.lower():
                    break
                return entries, _swarm_checkin
            if not fields.lacking(fields.recognise(list(keys), tally.options.columns)):
                return entries, plain
    raise tally.other_kind("this JSON is not GeoJSON, a Swarm export, a Google Timeline or a list of check-ins")


def _swarm_checkin(entry: Any) -> Record | str:
    if not _get(entry, "venue"):
        return "without a venue"
    if not (position := _swarm_position(entry)):
        return "at a venue whose position the export leaves out"
    return {
        "poi_id": _get(entry, "venue", "id"),
        "name": _get(entry, "venue", "name"),
        "category": _get(entry, "venue", "categories", 0, "name"),
        "latitude": position["lat"],
        "longitude": position.get("lng"),
        "utc_time": entry.get("createdAt"),
        "zone": entry.get("timeZoneOffset"),
    }


def _swarm_position(entry: Any) -> dict | None:
    return next((holder for holder in (_get(entry, "venue", "location"), entry) if _get(holder, "lat")), None)


def _phone_visit(entry: Any) -> Record | str:
    """Android writes `placeId` and `{"latLng": "40.7°, -74.0°"}`, iOS `placeID` and `"geo:40.7,-74.0"`."""
    if _get(entry, "visit") is None:
        return NO_VISIT
    place = _get(entry, "visit", "topCandidate")
    if not (position := _get(place, "placeLocation", "latLng") or _get(place, "placeLocation")):
        return "with a visit to no known place"
    return {
        "poi_id": place.get("placeId") or place.get("placeID"),
        "category": _timeline_category(place),
        "coordinates": position,
        "utc_time": entry.get("startTime"),
        "zone": entry.get("startTimeTimezoneUtcOffsetMinutes"),
    }


def _takeout_visit(entry: Any) -> Record | str:
    if (visit := _get(entry, "placeVisit")) is None:
        return NO_VISIT
    place = _get(visit, "location")
    latitude = _get(place, "latitudeE7") or _get(visit, "centerLatE7")
    if not latitude:
        return "with a visit to no known place"
    return {
        "poi_id": _get(place, "placeId"),
        "name": _get(place, "name"),
        "category": _timeline_category(place),
        "latitude": _from_e7(latitude),
        "longitude": _from_e7(_get(place, "longitudeE7") or _get(visit, "centerLngE7")),
        "utc_time": _get(visit, "duration", "startTimestamp") or _get(visit, "duration", "startTimestampMs"),
    }


def _from_e7(value: Any) -> Any:
    """Ten-millionths of a degree. Some exports wrote negative ones as unsigned 32-bit numbers."""
    if not re.fullmatch(r"-?[0-9]{1,10}", _text(value)):
        return value
    return f"{int(value) - 2**32 * (int(value) >= 2**31)}e-7"


def _timeline_category(place: Any) -> str | None:
    """For `HOME`, `INFERRED_HOME`, `TYPE_HOME`, `Inferred Home` and the like."""
    return TIMELINE_CATEGORIES.get(_text(_get(place, "semanticType"))[-4:].lower())


def _get(value: Any, *path: str | int) -> Any:
    """What lies at `path`, or None if the JSON has another shape."""
    for step in path:
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, dict) else None
        else:
            value = value[step] if isinstance(value, list) and step < len(value) else None
    return value


def _text(value: Any) -> str:
    if isinstance(value, list | dict):  # a list of categories, or a category with an id and a name
        value = value[0] if isinstance(value, list) and value else value
        value = _get(value, "name") if isinstance(value, list | dict) else value
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # JSON allows half a character
    return "true" if value is True else ""
