"""When and where a frame was taken, from a video's tags or a photo's EXIF."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from oddroad.core.errors import OddroadError
from oddroad.media.images.stills import open_picture

# A clock that was never set counts from 1904, 1970, 1980 or 2000.
_YEARS = range(2001, 2100)
_ISO_6709 = re.compile(r"([+-]\d{1,2}(?:\.\d+)?)([+-]\d{1,3}(?:\.\d+)?)(?![\d.])")
_APPLE_DATE = "com.apple.quicktime.creationdate"
_NAMED_TIME = re.compile(r"(?<!\d)((?:20)?\d\d)" + 5 * r"[-_.: T]?(\d\d)" + r"(?=\d{3}(?!\d)|\D|$)")
# By their handlers, encoders, firmware and file names.
_LOCAL_TIME_CAMERAS = re.compile(
    r"gopro|ambarella|novatek|blackvue|\b(HD\d|H\d\d)\.\d\d\.\d\d\.|^G(OPR|[HXP]\d\d)\d{4}\.", re.I
)
_MALFORMED = (KeyError, ValueError, TypeError, OverflowError, ZeroDivisionError)


@dataclass(frozen=True)
class Context:
    utc: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    """In degrees, north and east positive."""

    @classmethod
    def of(cls, moment: datetime | None, place: tuple[float, float] | None) -> "Context":
        """Leaves out what cannot be right: an unset clock, a time with no zone, a receiver with no fix."""
        is_dated = moment is not None and moment.tzinfo is not None and moment.year in _YEARS
        utc = moment.astimezone(UTC) if moment and is_dated else None
        if place and any(place) and abs(place[0]) <= 90 and abs(place[1]) <= 180:
            return cls(utc, *place)
        return cls(utc)


def start_in_tags(tags: Mapping[str, str], duration: float) -> datetime | None:
    """When a video began, by a clock whose zone may not be the one that it states."""
    tags = {name.lower(): value for name, value in tags.items()}
    # Apple's date comes first: it survives trimming and export.
    for name in (_APPLE_DATE, "creation_time"):
        with suppress(*_MALFORMED):
            if (moment := datetime.fromisoformat(tags[name])).year in _YEARS:
                is_end = name != _APPLE_DATE and _is_android(tags)
                return moment - timedelta(seconds=duration if is_end else 0)
    return None


def _is_android(tags: Mapping[str, str]) -> bool:
    """Its recorder's name for the track outlasts a copy that drops its own tags."""
    return tags.get("handler_name") == "VideoHandle" or any(tag.startswith("com.android.") for tag in tags)


def time_in_name(path: Path) -> datetime | None:
    """Such as 20240610_140000 or 2024-06-10-14-00-00. Cameras name files by their local time."""
    for match in _NAMED_TIME.finditer(path.stem):
        with suppress(ValueError):
            year, month, day, hour, minute, second = map(int, match.groups())
            return datetime(year % 100 + 2000, month, day, hour, minute, second)
    return None


def contexts_in_video(
    path: Path, tags: Mapping[str, str], duration: float, times: Sequence[float]
) -> list[Context]:
    tags = {name.lower(): value for name, value in tags.items()}
    moment, named = start_in_tags(tags, duration), time_in_name(path)
    if moment and not (_APPLE_DATE in tags or _is_android(tags)):
        # Action and dash cameras know no zone, and write their local time as if it were UTC.
        is_as_named = named and abs((moment.replace(tzinfo=None) - named).total_seconds()) <= duration + 5
        if is_as_named or _LOCAL_TIME_CAMERAS.search(" ".join([path.name, *tags.values()])):
            moment = None
    place = _ISO_6709.match(tags.get("com.apple.quicktime.location.iso6709") or tags.get("location", ""))
    degrees = (float(place[1]), float(place[2])) if place else None
    return [Context.of(moment and moment + timedelta(seconds=time), degrees) for time in times]


def context_of_photo(path: Path) -> Context:
    try:
        with open_picture(path) as image:
            exif = image.getexif()
            taken, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
    except OddroadError:
        return Context()
    return Context.of(_exif_moment(taken, gps), _exif_place(gps))


def _exif_moment(taken: Mapping[int, Any], gps: Mapping[int, Any]) -> datetime | None:
    with suppress(*_MALFORMED):
        text = taken[Base.DateTimeOriginal] + taken[Base.OffsetTimeOriginal]
        return datetime.strptime(text, "%Y:%m:%d %H:%M:%S%z")
    with suppress(*_MALFORMED):
        day = datetime.strptime(gps[GPS.GPSDateStamp], "%Y:%m:%d").replace(tzinfo=UTC)
        return day + timedelta(hours=_sexagesimal(gps[GPS.GPSTimeStamp]))
    return None


def _exif_place(gps: Mapping[int, Any]) -> tuple[float, float] | None:
    with suppress(*_MALFORMED):
        north, east = {"N": 1, "S": -1}[gps[GPS.GPSLatitudeRef]], {"E": 1, "W": -1}[gps[GPS.GPSLongitudeRef]]
        return north * _sexagesimal(gps[GPS.GPSLatitude]), east * _sexagesimal(gps[GPS.GPSLongitude])
    return None


def _sexagesimal(parts: Any) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(parts))
