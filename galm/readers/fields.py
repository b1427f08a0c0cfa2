"""The fields that a file can give, and the names that they go by."""

import re
from collections.abc import Collection, Mapping, Sequence

# Best name first. Names are compared by their letters and digits alone, whatever the case.
_NAMES = {
    "user_id": "userid user uid username personid person visitorid visitor",
    "poi_id": "poiid venueid placeid locationid locid spotid businessid poi",
    "name": "venuename poiname placename locationname spotname name venue place title location label",
    "category": "category venuecategory venuecategoryname poicatname poicategoryname poicategory placecategory "
    "categoryname catname categories cat venuetype placetype type poicategoryid",
    "latitude": "latitude lat venuelatitude venuelat poilatitude poilat latitudedeg latdeg y",
    "longitude": "longitude lon lng long venuelongitude venuelon venuelng poilongitude poilon poilng longitudedeg "
    "londeg x",
    "coordinates": "latlng latlon latlong latitudelongitude",
    "utc_time": "utctime utctimestamp utcdatetime timeutc timestamputc datetimeutc utc gmt unixtime unixtimestamp "
    "epoch",
    "local_time": "localtime localdatetime localtimestamp timelocal datetimelocal timestamplocal",
    "time": "datetime timestamp checkintime checkindatetime checkedinat visittime visitedat starttime arrivaltime time "
    "createdat arrival start when timeofday",
    "date": "date checkindate visitdate localdate startdate",
    "zone": "timezoneoffset timezoneoffsetinminutes timezoneoffsetminutes utcoffset utcoffsetminutes tzoffset "
    "timezone tz",
    "split": "split splittag",
    "trajectory_id": "trajectoryid trajid trajectory pseudosessiontrajectoryid",
    "simulated": "simulated",
}
ALIASES = {field: names.split() for field, names in _NAMES.items()}
TIMES = ("utc_time", "local_time", "time", "date")


def key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def recognise(header: Sequence[str], named: Mapping[str, str]) -> dict[str, int]:
    """Each field's place in a header. A column that the user named wins; one that is not there is left out."""
    keys = [key(name) for name in header]
    found = {}
    for field, name in named.items():
        if name in header or key(name) in filter(None, keys):
            found[field] = header.index(name) if name in header else keys.index(key(name))
        elif name.isdecimal() and len(name) < 6 and 0 < int(name) <= len(header):
            found[field] = int(name) - 1
    free = {name: place for place, name in reversed(list(enumerate(keys))) if place not in found.values()}
    for field in ALIASES.keys() - named.keys():
        for name in ALIASES[field]:
            if name in free:
                found[field] = free[name]
                break
    return found


def lacking(found: Collection[str]) -> list[str]:
    """What no check-in can do without."""
    position = [] if "coordinates" in found else [field for field in ("latitude", "longitude") if field not in found]
    return position + ([] if set(found) & set(TIMES) else ["time"])
