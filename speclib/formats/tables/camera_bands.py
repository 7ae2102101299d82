"""The headers of a multispectral camera's table: `Green_560`, `red 668nm`, `NIR (842)`."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from speclib.formats.tables.bands import LEAST_BANDS, BandFamily
from speclib.formats.tables.table import REPEAT

COLOURS = {
    "violet|coastal(?: ?(?:blue|aerosol))?|deep ?blue": (380, 470),
    "blue|b": (400, 520),
    "cyan": (470, 530),
    "green|g": (490, 600),
    "yellow|orange|amber": (550, 650),
    "red|deep ?red|r": (590, 720),
    "red ?edge|re|reg|edge|far ?red": (680, 800),
    "nir|near ?(?:ir|infra ?red)|infra ?red|ir": (700, 1400),
    "swir": (1000, 2600),
}
"""A band's name, and the nm within which its centre may lie. `Green_2024` is no band."""
MOST_COLUMNS = 500
_NAME = rf"(?P<name>{'|'.join(COLOURS)})(?: ?\d(?= ))?"
_CENTRE = r"(?P<nm>\d{3,4}(?:[.,]\d+)?)(?: ?nm)?(?: ?± ?\d+(?: ?nm)?)?"
_NUMBERING = r"(?:b(?:and)? ?\d{1,2}a? )?"
_KIND = r"mean|median|average|refl[a-z]*|(?:ir)?radiance|dn|counts"
_FORMS = [
    re.compile(rf"(?:(?P<before>{_KIND}) )?{_NUMBERING}{band}(?: (?P<after>{_KIND}))?")
    for band in (rf"{_NAME}(?: band)? ?{_CENTRE}", rf"x?{_CENTRE} ?{_NAME}", rf"(?P<name>b|band) ?\d\d?a? {_CENTRE}")
]
HOW_TO_HEAD = "Head each of a camera's bands, three at least, by its centre in nm: Green_560, Red_668, NIR_842."


def _words(header: str) -> str:
    return " ".join(re.sub(r"[_()\[\]:@%-]|(?<!\d)[.,]|[.,](?!\d)", " ", header.lower()).split())


def camera_families(columns: Sequence[str]) -> list[BandFamily]:
    """A family for each kind of values, as in `Green_560_mean` and `Green_560_DN`, unless a name belies its nm."""
    kinds: dict[str, list[tuple[str, float, bool]]] = defaultdict(list)
    for header in columns if len(columns) <= MOST_COLUMNS else ():
        words = _words(header.partition(REPEAT)[0])
        if found := next(filter(None, (form.fullmatch(words) for form in _FORMS)), None):
            nm, is_numbered = float(found["nm"].replace(",", ".")), found.re is _FORMS[-1]
            low, high = next((span for name, span in COLOURS.items() if re.fullmatch(name, found["name"])), (0, 0))
            fits = 350 <= nm < 1990 or 2050 < nm <= 2600 if is_numbered else low <= nm <= high
            kinds[found["before"] or found["after"] or ""].append((header, nm, fits))
    return [
        BandFamily(kind, [header for header, _, _ in bands], np.array([nm for _, nm, _ in bands]), "nm", True)
        for kind, bands in kinds.items()
        if len(bands) >= LEAST_BANDS and all(fits for _, _, fits in bands)
    ]


def bare_colours(columns: Sequence[str]) -> list[str]:
    """Headers such as `green`, `red` and `nir`, which name a camera's bands and not their wavelengths."""
    names = [
        header for header in columns[:MOST_COLUMNS] if re.fullmatch(rf"(?:{'|'.join(COLOURS)}) ?\d?", _words(header))
    ]
    return names if len(names) >= LEAST_BANDS else []
