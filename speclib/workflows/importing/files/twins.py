"""One measurement that a program saved in several files. It is read once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from speclib.errors import InputError
from speclib.formats.instruments.instrument import Scan
from speclib.formats.layouts.layout import SCAN_NAME
from speclib.spectra import Floats
from speclib.workflows.importing.files.blocks import Block
from speclib.workflows.importing.files.paths import READERS, START_BYTES

SAME_VALUES = 5e-4
"""The median difference between a scan and its export, which may be rounded, or corrected at the splices."""
_EXPORT = re.compile(r"(?i)(.+\.(?:asd|sed|sig|spc|\d{1,3}))(?:\.(?:ref|sco|dn))?\.(?:txt|csv|tsv|dpt|dat|j?dx)")
_PROCESSED = re.compile(r"(?i)(.+?)(?:_moc|_resamp)+(\.sig)")
"""What SVC's program calls its copies with matched detectors, or on an even axis."""
_NIRSCAN = re.compile(r"(.+?)(?:_([rai]))?\.(?:csv|jdx)")
_NIRSCAN_KINDS = {None: "absorbance", "r": "reflectance", "a": "absorbance", "i": "counts"}
"""By the letter that ends the name, in the order of choice. The file without one has all the columns."""
_NIRSCAN_HEADING = re.compile(
    rb"(?is)(.*?)(?:wavelength \(nm\)\W+|##yunits= *)"
    rb"(?:(?P<reflectance>refl)|(?P<absorbance>abs)|(?P<counts>sample signal|intensity))"
)


def _are_nirscan_twins(letters: dict[Path, str | None]) -> bool:
    """Whether each holds what its letter says, under the same header. Users, too, end names with _a and _r."""
    headers = set()
    for path, letter in letters.items():
        try:
            with path.open("rb") as file:
                found = _NIRSCAN_HEADING.match(file.read(START_BYTES))
        except OSError:  # reported when the file is read in its turn
            return False
        if not found or found.lastgroup != _NIRSCAN_KINDS[letter]:
            return False
        if path.suffix == ".csv":
            headers.add(found[1])
    return len(headers) <= 1


class Twins:
    """`quantity` is the one that is wanted, where twins differ in theirs."""

    def __init__(self, paths: Iterable[Path], quantity: str | None) -> None:
        self.paths, self.quantity = dict.fromkeys(paths), quantity
        self.left_out = dict([*self._exports(), *self._of_nirscan()])
        """The files that their names give away, each with the twin that is read."""
        self._exported: dict[str, Path] = {}
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            if path.suffix[1:].lower() in READERS and path not in self.left_out:
                self._by_name[path.stem].append(path)

    def _exports(self) -> Iterator[tuple[Path, Path]]:
        for path in self.paths:
            found = _EXPORT.fullmatch(path.name) or _PROCESSED.fullmatch(path.name)
            if found and (original := path.with_name("".join(found.groups()))) in self.paths and _is_sound(original):
                # Only an ASD file's export has the radiometric calibration applied.
                calibrated = self.quantity in ("radiance", "irradiance") and original.suffix.lower() == ".asd"
                yield (original, path) if calibrated else (path, original)

    def _of_nirscan(self) -> Iterator[tuple[Path, Path]]:
        groups: dict[str, dict[Path, str | None]] = defaultdict(dict)
        for path in self.paths:
            if found := _NIRSCAN.fullmatch(str(path)):
                groups[found[1]][path] = found[2]
        order = sorted(_NIRSCAN_KINDS, key=lambda letter: _NIRSCAN_KINDS[letter] != self.quantity)
        for letters in groups.values():
            if len(letters) > 1 and _are_nirscan_twins(letters):
                _, _, chosen = min((order.index(letter), path.suffix, path) for path, letter in letters.items())
                yield from ((path, chosen) for path in letters if path != chosen)

    def without_exports(self, block: Block) -> Block:
        """A table's scans, but for those that have the name and the values of an instrument file among the files."""
        if not (self._by_name and block.spectra and block.table.columns == [SCAN_NAME]) or block.source.is_instrument:
            return block
        keep = np.ones(len(block.table), bool)
        for row, name in enumerate(block.table.frame[SCAN_NAME]):
            for path in self._by_name.get(name, ()):
                if _holds(path, block.spectra.wavelengths, block.spectra.values[row]):
                    keep[row], self._exported[f'"{name}" in {block.source.path}'] = False, path
        return block.take(keep)

    def notes(self) -> Iterator[str]:
        if twins := [*self.left_out.items(), *self._exported.items()]:
            yield (
                f"Left out {len(twins):,} twins of scans that were read: {twins[0][0]} is taken for a copy of "
                f"{twins[0][1].name}. To read those too, name them alone."
            )


def _scan_in(path: Path) -> Scan | None:
    try:
        return READERS[path.suffix[1:].lower()][1](path, path.read_bytes())
    except (InputError, OSError):  # reported when the file is read in its turn
        return None


def _is_sound(original: Path) -> bool:
    """The export of a damaged instrument file is all that is left of its scan."""
    return original.suffix[1:].lower() not in READERS or _scan_in(original) is not None


def _holds(path: Path, wavelengths: Floats, values: Floats) -> bool:
    if (scan := _scan_in(path)) is None:
        return False
    own = np.interp(wavelengths, scan.wavelengths, scan.values)
    return bool(np.mean(np.isclose(own, values, rtol=SAME_VALUES, atol=SAME_VALUES)) > 0.5)
