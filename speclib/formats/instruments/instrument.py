"""What instrument files have in common."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from speclib.errors import InputError
from speclib.formats.text import refuse_cut_number
from speclib.spectra import Floats

INSTRUMENT_FIELDS = ("scan_time", "integration_time", "foreoptic", "processing", "saturation", "error_mask", "comment")
"""What readers keep of a header, besides the instrument and its position."""


@dataclass(frozen=True)
class Scan:
    """One measurement, on an ascending axis in nm. Reflectance is a fraction."""

    values: Floats
    wavelengths: Floats
    quantity: str
    splices: tuple[float, ...] = ()
    fields: dict[str, str | None] = field(default_factory=dict)


def position(latitude: float | None, longitude: float | None) -> dict[str, str | None]:
    """Fields for a position in degrees. Instruments without a fix write nothing, or zeros."""
    if latitude is None or longitude is None or not (latitude or longitude):
        return {}
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return {}
    return {"latitude": f"{latitude:.6f}", "longitude": f"{longitude:.6f}"}


def degrees(nmea: float) -> float:
    """Degrees from the ddmm.mmmm that GPS receivers send."""
    whole, minutes = divmod(abs(nmea), 100)
    return math.copysign(whole + minutes / 60, nmea)


def keyed_lines(text: str, separator: str) -> dict[str, str]:
    """The `key: value` lines of a header, by lower-case key."""
    lines = (line.partition(separator) for line in text.splitlines())
    return {key.strip().lower(): value.strip() for key, found, value in lines if found}


def of_target(pair: str) -> str:
    """The second half of a list that gives the reference's values and then the target's."""
    items = pair.split(", ") if ", " in pair else pair.split(",")
    return ", ".join(item.strip() for item in items[len(items) // 2 :])


def number_rows(path: Path, text: str, width: int) -> Floats:
    """Lines of `width` numbers, with a decimal point or comma."""
    lines = text.replace(",", ".").strip().splitlines()
    if not lines:
        raise InputError(f"{path} has no values. The file is cut short: copy it again.")
    try:
        rows = np.loadtxt(lines, ndmin=2, comments=None)
    except ValueError as error:
        cause = str(error).partition(";")[0].rstrip(".")
        raise InputError(f"{path}, in the data: {cause}. The file is damaged or cut short: copy it again.") from None
    if rows.shape[1] != width:
        raise InputError(f"{path} has {rows.shape[1]} columns of data, not {width}. Export it again.")
    refuse_cut_number(path, lines)
    return rows
