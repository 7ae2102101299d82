"""What every layout is read into, and what the user may say to help."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from speclib.errors import InputError
from speclib.formats.layouts.wavenumbers import LONGEST_PLAIN_NM, are_ft_nir, has_laser_step
from speclib.formats.limits import MAX_BANDS, check_limit
from speclib.formats.tables.bands import in_nanometres
from speclib.formats.tables.table import Table
from speclib.spectra import Floats

SCAN_NAME = "scan_name"
"""The column that holds the name of a scan's file, or the heading of its column."""
IN_COLUMNS, NO_SPECTRA = "a scan a column", "no spectra"
_NOT_BY_SIZE = ("cm-1", "angstrom")
"""Units that the size of the numbers cannot show. It does show nm and micrometres, whatever a heading says."""


@dataclass(frozen=True)
class TableLayout:
    """A table's rows. Where it has spectra, they are each block's `values`, as the file gives them."""

    name: str
    blocks: Callable[[], Iterator[Table]]
    wavelengths: Floats | None = None
    splices: tuple[float, ...] = ()
    quantity: str | None = None
    """What a heading says that the values are."""
    divisor: float | None = None
    widths: Floats | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    """What the file says of all its scans, such as the instrument."""
    notes: tuple[str, ...] = ()
    signal: str | None = None
    """The file's word for values that are no reflectance, such as `Energy`, where it names no quantity."""


@dataclass(frozen=True)
class LayoutHints:
    """What the user says of the files. The first five are the options of those names."""

    axis: str | None = None
    wavelengths: Sequence[float] = ()
    values: str | None = None
    quantity: str | None = None
    decimal: str | None = None
    columns: Sequence[str] = ()
    """Those that options name as ids, fields or traits, and that are therefore no bands."""

    def to_nanometres(
        self, path: Path, numbers: Floats, written: str | None, scans: Callable[[], Floats | None] = lambda: None
    ) -> tuple[Floats | None, tuple[str, ...]]:
        """A file's axis in nm, or None if it is no axis, and notes.

        `written` is the unit that the file gives. `scans` gives some of its scans, where the unit is in doubt.
        """
        check_limit(path, len(numbers), MAX_BANDS, "bands", "Resample the spectra.")
        if self.wavelengths:
            if len(self.wavelengths) != len(numbers):
                raise self.misfit(path, f"has {len(numbers):,} bands")
            numbers, written = np.array(self.wavelengths, float), None
        if self.axis and written and self.axis != written and {self.axis, written} & set(_NOT_BY_SIZE):
            raise InputError(f"{path} gives its axis in {written}, not in {self.axis}. Leave out --axis.")
        if self.axis or written in _NOT_BY_SIZE:
            nm = in_nanometres(numbers, self.axis or written)
            if nm is None and (self.wavelengths or in_nanometres(numbers) is not None):
                span = f"{numbers.min():g} to {numbers.max():g}"
                raise InputError(f"{path}: an axis from {span} cannot be in {self.axis or written}. Check --axis.")
            return nm, ()
        nm = in_nanometres(numbers)
        if nm is None and self.wavelengths:
            raise InputError("The numbers of --wavelengths are neither nm nor micrometres. Check them, and --axis.")
        if nm is None or written or (numbers.max() <= LONGEST_PLAIN_NM and not has_laser_step(numbers)):
            return nm, ()
        span = f"the axis from {numbers.min():g} to {numbers.max():g}"
        if are_ft_nir(numbers, scans()):
            return in_nanometres(numbers, "cm-1"), (f"Took {span} for FT-NIR wavenumbers. If not, use --axis.",)
        raise InputError(
            f"{path}: {span} may be wavenumbers, angstroms or nm. "
            "Say which, with --axis cm-1, --axis angstrom or --axis nm."
        )

    def misfit(self, path: Path, found: str) -> InputError:
        return InputError(f"{path} {found}, and --wavelengths lists {len(self.wavelengths):,}. They must be as many.")


def file_name(path: Path) -> str:
    """The name of a file's only scan. In leaf.001, leaf.002, ... the extension is its number."""
    name = path.name.removesuffix(".gz")
    stem, _, suffix = name.rpartition(".")
    return stem if stem and not suffix.isdigit() else name
