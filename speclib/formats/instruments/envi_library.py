"""ENVI spectral libraries: a header, and a spectrum a line."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.formats.images.envi_header import read_header, without_gaps
from speclib.formats.layouts.layout import SCAN_NAME, TableLayout
from speclib.formats.layouts.makers import signal_named
from speclib.formats.tables.bands import cut_overlap
from speclib.formats.tables.parquet import BLOCK_CELLS
from speclib.formats.tables.table import Table
from speclib.formats.tables.table_writer import replacing
from speclib.spectra import QUANTITIES, Spectra, band_names


def open_envi_library(path: Path) -> TableLayout:
    header = read_header(path)
    if not header.is_library:
        raise InputError(f"{path} is an image, not a spectral library. Add it with: speclib cube add")
    data, (count, width, _) = header.data_file(), header.shape
    bands = header.bands()
    kept, splices = cut_overlap(path, bands.wavelengths)
    names = header.items("spectra names")
    if names and len(names) != count:
        raise InputError(f"{header.path} names {len(names)} spectra, but describes {count}. Correct the header.")
    title = "".join(header.items("z plot titles")[1:]).lower()
    factor = re.search(r"[*x] ?(10{1,6})\b", title)

    scale, zero = header.rescaling(width)
    # A gain for each band is applied here; one factor for all is the divisor, which --divide-by may overrule.
    by_band = scale is not None and (np.ndim(scale) > 0 or np.any(zero))

    def blocks() -> Iterator[Table]:
        step = BLOCK_CELLS // width + 1
        for start in range(0, count, step):
            rows = np.arange(start, min(start + step, count)) + 1
            offset = header.offset + start * width * header.dtype.itemsize
            stored = np.fromfile(data, header.dtype, len(rows) * width, offset=offset).reshape(-1, width)
            values = without_gaps(stored, header.ignore)
            if by_band and scale is not None:
                values = (values - zero) / scale
            values[:, ~bands.good] = np.nan
            frame = pl.DataFrame({SCAN_NAME: names[start : start + step]} if names else {})
            yield Table(data, frame, rows, ".", values[:, kept], "spectrum")

    return TableLayout(
        "ENVI spectral library",
        blocks,
        bands.wavelengths[kept],
        splices or tuple(float(nm) for nm in header.items("splices") if re.fullmatch(r"\d+\.?\d*", nm)),
        next((name for name in reversed(QUANTITIES) if name in title), None),
        1.0 if by_band else header.scale or (float(factor[1]) if factor else None),
        None if bands.widths is None else bands.widths[kept],
        signal=signal_named(title),
    )


def write_envi_library(blocks: Iterable[tuple[list[str], Spectra]], path: Path) -> None:
    """Write named spectra of one grid and quantity to `path` and the .hdr beside it."""
    names: list[str] = []
    with replacing(path.with_suffix(".hdr")) as header, replacing(path) as data:
        with data.open("wb") as file:
            for block_names, spectra in blocks:
                # A header has no way to quote these.
                names += [re.sub(r"[,{};\r\n]", "_", name) for name in block_names]
                file.write(spectra.values.astype("<f4").tobytes())
        lists = {
            "z plot titles": ["Wavelength", spectra.quantity.capitalize()],
            "wavelength": band_names(spectra.wavelengths),
            "fwhm": () if spectra.widths is None else band_names(spectra.widths),
            "splices": band_names(np.array(spectra.splices)),
            "spectra names": names,
        }
        lines = [
            f"ENVI\nsamples = {len(spectra.wavelengths)}\nlines = {len(names)}\nbands = 1\nheader offset = 0",
            "file type = ENVI Spectral Library\ndata type = 4\ninterleave = bsq\nbyte order = 0",
            "wavelength units = Nanometers\nreflectance scale factor = 1",
            *(f"{key} = {{\n " + ",\n ".join(items) + "}" for key, items in lists.items() if items),
        ]
        header.write_text("\n".join(lines) + "\n", encoding="utf-8")
