"""Bruker OPUS, Galactic SPC and JCAMP-DX files, each through its library."""

import io
import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.formats.layouts import makers
from speclib.formats.layouts.layout import SCAN_NAME, LayoutHints, TableLayout, file_name
from speclib.formats.limits import MAX_INSTRUMENT_BYTES, check_limit
from speclib.formats.tables.bands import cut_overlap, unit_of
from speclib.formats.tables.table import Table
from speclib.spectra import Floats

_OPUS_BLOCKS = {"r": "reflectance", "t": "transmittance", "a": "absorbance", "logr": "absorbance", "sm": "counts"}
_OPUS_AXES = {"WN": "cm-1", "MI": "um", "NM": "nm"}
_JCAMP_VALUES = {"A": "absorbance"}
_SPC_AXES = {"XWAVEN": "cm-1", "XUMETR": "um", "XNMETR": "nm", "XARB": None}
_SPC_VALUES = {"YABSRB": "absorbance", "YLOGDR": "absorbance", "YTRANS": "transmittance", "YREFLEC": "reflectance"}
_SPC_VALUES |= {"YCOUNT": "counts"}


class Curve(NamedTuple):
    """One spectrum as its library gives it."""

    x: Floats
    y: Floats
    unit: str | None
    kind: str
    """A quantity, or whatever else the file calls the values."""
    fields: Mapping[str, object]


def _not_spectra(path: Path, axis: object) -> InputError:
    return InputError(f'{path} holds no spectra over wavelengths or wavenumbers: its axis is "{axis}".')


def _opus(path: Path) -> Iterator[Curve]:
    from brukeropus import read_opus

    file = read_opus(str(path))
    for key in [key for key in _OPUS_BLOCKS if key in file.all_data_keys]:
        data = getattr(file, key)
        if data.dxu not in _OPUS_AXES:
            raise _not_spectra(path, data.dxu)
        saved = data.datetime or file.datetime
        fields = {"instrument": file.ins, "scan_time": saved and saved.isoformat(timespec="seconds")}
        for values in np.atleast_2d(data.y):
            yield Curve(data.x, values, _OPUS_AXES[data.dxu], _OPUS_BLOCKS[key], fields | {"comment": file.snm})


def _spc(path: Path) -> Iterator[Curve]:
    from spc_io.low_level import SpcRaw

    data = path.read_bytes()
    if struct.unpack_from("<I", data, 4)[0] > len(data):  # the library would make room for that many points
        raise InputError(f"{path} is damaged or cut short. Copy it again.")
    file = SpcRaw.from_bytes_io(io.BytesIO(data))
    header, saved = file.main_header, file.main_header.fdate
    if str(header.fxtype) not in _SPC_AXES:
        raise _not_spectra(path, header.fxtype)
    year = saved.year + 1900 if saved.year < 1000 else saved.year
    time = f"{year}-{saved.month:02}-{saved.day:02}T{saved.hour:02}:{saved.min:02}:00" if saved.day else None
    kind = _SPC_VALUES.get(str(header.fytype), "arbitrary")
    for part in file.subs:
        if not header.ftflgs.TMULTI:  # a single spectrum's exponent is the main header's, which the library misses
            part.header.subexp = header.fexp
        own = part.xarray if header.ftflgs.TXYXYS else file.xarray
        x = np.linspace(header.ffirst, header.flast, header.fnpts) if own is None else np.asarray(own, float)
        yield Curve(x, np.asarray(part.yarray, float), _SPC_AXES[str(header.fxtype)], kind, {"scan_time": time})


def _jcamp(path: Path) -> Iterator[Curve]:
    import jcamp

    # The library stumbles over comments at the ends of lines, and over what old programs add after the last line.
    text = re.sub(rb"[ \t]*\$\$[^\r\n]*|^\xef\xbb\xbf|\x1a", b"", path.read_bytes())
    text = re.sub(rb"(?m)^(\d+),(\d+), (-?\d+),(\d+)(?=\r?$)", rb"\1.\2, \3.\4", text)  # Ocean's decimal commas
    whole, end, rest = text.upper().rpartition(b"##END")
    if not end or b"##TITLE" in rest:
        raise InputError(f'{path} lacks its last line, "##END=". It is cut short: copy it again.')
    lines = (text[: len(whole)] + b"##END=").splitlines(keepends=True)
    with redirect_stdout(io.StringIO()) as printed:  # the library prints the checks that fail
        file = jcamp.read(lines)
    if fault := re.search(r"(?:Y-Check|Mismatch).*", printed.getvalue()):
        raise InputError(f"{path} is damaged or cut short ({fault[0].rstrip('.')}). Export it again.")
    if len(blocks := file.get("children", [file])) < file.get("blocks", 0) - 1:  # some count the block that links them
        raise InputError(f"{path} has {len(blocks)} of {file['blocks']} blocks. It is cut short: copy it again.")
    for block in blocks:
        beside = "children" in file and re.search(r"(?i)\b(?:dark|reference) spectrum", str(block.get("title")))
        if len(block["x"]) and "peak table" not in block and not beside:
            axis, kind = str(block.get("xunits", "")), str(block.get("yunits", ""))
            if not unit_of(axis) or "raman" in str(block.get("data type")).lower():
                raise _not_spectra(path, axis)
            if block.get("npoints", len(block["y"])) != len(block["y"]):
                raise InputError(f"{path} has {len(block['y'])} of {block['npoints']} points. Export it again.")
            fields = {"instrument": block.get("spectrometer/data system"), "scan_time": block.get("longdate")}
            yield Curve(
                block["x"],
                block["y"],
                unit_of(axis),
                _JCAMP_VALUES.get(kind, kind.lower()),
                fields | {"comment": block.get("title")},
            )


FORMATS: dict[str, tuple[re.Pattern[bytes], Callable[[Path], Iterator[Curve]]]] = {
    "Bruker OPUS": (re.compile(rb"\n\n\xfe\xfe"), _opus),
    "SPC": (re.compile(rb"(?s).[KLM].{0,30}\0"), _spc),
    "JCAMP-DX": (re.compile(rb"(?is)\W{0,9}##title ?="), _jcamp),
}


def exchange_format(path: Path, start: bytes) -> str | None:
    """By the first bytes. Those of SPC say little, so it needs its extension too."""
    found = next((name for name, (signature, _) in FORMATS.items() if signature.match(start)), None)
    return None if found == "SPC" and path.suffix.lower() != ".spc" else found


def _layout(path: Path, name: str, curves: Sequence[Curve], names: list[str], hints: LayoutHints) -> TableLayout:
    first = curves[0]
    values = np.array([curve.y for curve in curves], float)
    nm, notes = hints.to_nanometres(path, first.x, first.unit, lambda: values)
    if nm is None:
        raise InputError(f"{path}: its axis, {first.x.min():g} to {first.x.max():g}, is no wavelengths.")
    kept, splices = cut_overlap(path, nm)
    table = Table(path, pl.DataFrame({SCAN_NAME: names}), np.arange(len(names)) + 1, ".", values[:, kept], "spectrum")
    fields = {field: str(value).strip() for field, value in first.fields.items() if value}
    quantity = makers.quantity_of(makers.role_of(first.kind))
    return TableLayout(name, [table].__iter__, nm[kept], splices, quantity, fields=fields, notes=notes)


def open_exchange(path: Path, name: str, hints: LayoutHints) -> tuple[list[TableLayout], tuple[str, ...]]:
    """The spectra of a file in one of FORMATS, and notes. Of several kinds of values, one is read."""
    check_limit(path, path.stat().st_size, 10 * MAX_INSTRUMENT_BYTES, "bytes in an instrument file", "Is it one?")
    try:
        curves = list(FORMATS[name][1](path))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as {name} ({str(error)[:100]}). Export it again, or as CSV."
        ) from error
    if not (curves and all(len(curve.x) for curve in curves)):
        raise InputError(f"{path} holds no spectrum of reflectance, transmittance, absorbance or counts.")
    kind, notes = makers.choose_values(path, {curve.kind: makers.role_of(curve.kind) for curve in curves}, hints)
    if not (hints.quantity or makers.quantity_of(makers.role_of(kind))):
        raise InputError(f'{path} calls its values "{kind}", which does not say what they are. Use --quantity.')
    curves = [curve for curve in curves if curve.kind == kind]
    names = (f"{file_name(path)}_{number}" for number in range(1, len(curves) + 1))
    layouts = []
    for _, group in groupby(curves, lambda curve: curve.x.tobytes()):
        alike = list(group)
        own = [next(names) for _ in alike] if len(curves) > 1 else [file_name(path)]
        layouts.append(_layout(path, name, alike, own, hints))
    return layouts, notes
