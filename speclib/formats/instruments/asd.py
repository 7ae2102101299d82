"""ASD FieldSpec files: binary, versions 1 and 6 to 8, and the header of text exports."""

import re
import struct
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import numpy as np

from speclib.errors import InputError
from speclib.formats.instruments.instrument import Scan, degrees, position
from speclib.formats.limits import MAX_BANDS
from speclib.formats.tables.bands import LEAST_BANDS
from speclib.spectra import Floats

SIGNATURE = re.compile(rb"(?:ASD|as[2-8])[^\0]{0,157}\0")
TEXT_SIGNATURE = "Text conversion of header file"
HEADER_BYTES = 484
ZEROED_BYTES = 256
"""No detector ends in so many zeros."""
_VALUE_TYPES = {0: "<f4", 1: "<i4", 2: "<f8"}
_QUANTITIES = {0: "counts", 1: "reflectance", 2: "radiance", 4: "irradiance", 6: "transmittance", 8: "absorbance"}


@lru_cache(maxsize=16)
def _axis(first: float, step: float, count: int) -> Floats:
    return np.round(first + step * np.arange(count), 4)


def _time(data: bytes) -> str | None:
    second, minute, hour, day, month, year = struct.unpack_from("<6h", data, 160)
    try:
        return datetime(1900 + year, month + 1, day, hour, minute, second).isoformat()
    except ValueError:  # the clock was never set
        return None


def _fields(data: bytes) -> dict[str, str | None]:
    latitude, longitude = struct.unpack_from("<2d", data, 350)
    saturated = [detector for bit, detector in enumerate(("VNIR", "SWIR1", "SWIR2")) if data[422] >> bit & 1]
    return {
        "instrument": f"ASD {struct.unpack_from('<H', data, 400)[0]}",
        "scan_time": _time(data),
        "integration_time": str(struct.unpack_from("<I", data, 390)[0]),
        "saturation": str(data[422]) if data[422] else None,
        "saturated_because": f"The instrument flags {' and '.join(saturated)} as saturated." if saturated else None,
        "comment": data[3:160].partition(b"\0")[0].decode("cp1252", "replace").strip() or None,
        **position(degrees(latitude), -degrees(longitude)),
    }


def _values(path: Path, data: bytes, count: int) -> tuple[Floats, str]:
    dtype, quantity = np.dtype(_VALUE_TYPES[data[199]]), _QUANTITIES.get(data[186], "counts")
    target = np.frombuffer(data, dtype, count, HEADER_BYTES)
    if target.any() and len(data.rstrip(b"\0")) < HEADER_BYTES + target.nbytes - ZEROED_BYTES:
        raise InputError(f"{path} holds only zeros from within its values on, as after a broken copy. Copy it again.")
    if data[:3] == b"ASD":
        return target.astype(float), quantity
    # Later versions store counts whatever their type says; a ratio exists only where a reference was taken.
    end = HEADER_BYTES + target.nbytes
    flag, description = struct.unpack_from("<h16xH", data, end)
    reference = np.frombuffer(data, dtype, count, end + 20 + description)
    if flag not in (0, -1):
        raise InputError(f"{path} is damaged: its reference is not where its header says. Copy it again.")
    if not flag or quantity in ("radiance", "irradiance") or not reference.any():
        return target.astype(float), "counts"
    return target / reference, "transmittance" if quantity == "transmittance" else "reflectance"


def read_asd(path: Path, data: bytes) -> Scan:
    try:
        first, step, count = struct.unpack_from("<2f5xH", data, 191)
        if not (100 <= first <= 3000 and 0.01 <= step <= 100 and LEAST_BANDS <= count <= MAX_BANDS and data[199] < 3):
            raise InputError(f"{path} has a damaged ASD header: {count} bands from {first:g} nm. Copy it again.")
        with np.errstate(all="ignore"):
            values, quantity = _values(path, data, count)
    except InputError:
        raise
    except (struct.error, ValueError):
        raise InputError(f"{path} is cut short, at {len(data):,} bytes. Copy it again.") from None
    wavelengths = _axis(first, step, count)
    splices = tuple(nm for nm in struct.unpack_from("<2f", data, 444) if first < nm < wavelengths[-1])
    return Scan(values, wavelengths, quantity, splices, _fields(data))


def text_header(text: str) -> tuple[dict[str, str], tuple[float, ...]]:
    """The fields and the splice points in the prose above a text export."""
    fields = {}
    if number := re.search(r"instrument number was +(\d+)", text):
        fields["instrument"] = f"ASD {number[1]}"
    if saved := re.search(r"Spectrum saved: (.*\d)", text):
        fields["scan_time"] = saved[1]
    if integration := re.search(r"VNIR integration time *: *(\d+)", text):
        fields["integration_time"] = integration[1]
    return fields, tuple(float(nm) for nm in re.findall(r"Join between \w+ and \w+ was (\d+) nm", text))
