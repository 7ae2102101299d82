"""What the makers' programs call their columns, and what they write above them. Add a maker here."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from speclib.errors import InputError, unknown_name
from speclib.formats.layouts.layout import LayoutHints
from speclib.formats.tables.bands import unit_of
from speclib.formats.tables.table import REPEAT, find_column, plain_name

UNSTATED, SAMPLE, BESIDE, INDEX, AXIS = "unstated", "sample", "beside", "index", "axis"
SPREAD = r"sd|std|stdv|std?dev|standarddeviation|error|min|max"
HEADINGS = {
    "reflectance": r"(?:relative|percent|pct)?(?:r|rfr|refl|reflect(?:ance|ion|ivity)?)(?:factor|pct|percent)?"
    r"|réflectance|reflect[aâ]ncia|riflettanza|reflexion",
    "transmittance": r"t|trans|transm|transmitt?ance|transmission|transmit[aâ]ncia|trasmittanza",
    "absorbance": r"abs|absorbance|absorption|log1r|absorb[aâ]ncia|assorbanza|extinktion",
    "radiance": r"(?:spectral)?radiance",
    "irradiance": r"(?:absolute|spectral)?irradiance",
    UNSTATED: r"p|processed|values?|signal|intensity|energy|spectrum|mean|average|y|[vx]2",
    "counts": r"(?:raw)?counts?|dn|digitalnumbers?|samplesignal|sampleraw|raw(?:signal|dn)"
    r"|scope(?:correctedfordark)?",
    SAMPLE: r"s|sample|raw|target",
    BESIDE: rf"d|(?:dark|white|wr|ref|reference)(?:ref|reference|raw|signal|spectrum)?|{SPREAD}",
    INDEX: r"index|no|channel|chan|band(?:number|no)?|pixels?|fwhm",
    AXIS: r"(?:wave(?:length|band|number)?s?|wvl?|wl|wn|lambda|λ|bands|nm|cm1|1cm|nanomet\w+|wellenlänge)"
    r"(?:in)?(?:nm|[uμ]m|cm1|nano\w+|micro\w+|å|[aå]ngstr\w+)?",
}
"""Headings without case, punctuation or units. Of several kinds of values in a file, the first here is read."""
VALUES = tuple(HEADINGS)[: list(HEADINGS).index(BESIDE)]

PREAMBLE = {
    "model": r"model(?: name)?|instrument|device|spectrometer/data system",
    "serial": r"(?:spectrometer )?serial (?:number|no\.?)|spectrometers?|data measured with spectrometer[a-z ]*",
    "scan_time": r"(?:host |scan )?date(?:.time)?|time(?:stamp)?|acquisition time",
    "integration_time": r"integration time|int\.time|exposure",
    "comment": r"comments?|rem|notes?",
    "quantity": r"technique|(?:measur\w+ |photometric |data |ordinate )?mode(?:/unit)?|quantity|ordinate(?: type)?"
    r"|(?:spectrum|measurement|data) type|y ?units|y.?axis(?: mode| units?| title)?",
    "axis": r"x ?units|x.?axis(?: mode| units?)?",
}
"""The keys of the lines above the numbers."""
MAKERS = {
    "NIRscan": r"host date-time|\*\*\*scan config",
    "Ocean Optics": r">>>>>begin",
    "Avantes": r"averaging nr|data measured with spectrometer|nrofaverages",
    "PSI": r"(?m)^gps\b.*\n\[nm\]",
    "LI-1800": r"(?m)^lims:",
    "SCiO": r"num_auto_attributes",
}
TITLES = {
    "irradiance": r"jaz absolute irradiance|^rem:.*\(qntm\)|^data from .*absoluteirradiance",
    "transmittance": r"^rem: *trans(?:m\w*)?\b|^trans->|^#gr\n.*\n%t$|^data from .*transmission_",
    "absorbance": r"^abs->|^#gr\n.*\na$|^data from .*absorbance_",
}
"""How Jaz, LI-1800, OceanView, StellarNet and PerkinElmer name a quantity."""
IN_UNITS = {
    "transmittance": r"(?<!\d)% ?t(?:ransm\w*)?\b|\bt ?%|[(\[]transm\w*[)\]]",
    "absorbance": r"[(\[]abs(?:\.|orbance)?[)\]]",
    "radiance": r"w\W.*m\W*[2²].*\bsr\b|w\W.*\bsr\b.*m\W*[2²]|\.asd\.rad\b",
    "irradiance": r"(?:w|mol)\W.*m\W*[2²].*nm|\.asd\.irr\b",
}
"""Units that name a quantity, as in `leaf1 (%T)`."""
_SIGNAL = (
    r"energy|intensit(?:y|ies)|signal|counts?|dn|digital.?numbers?|single.?(?:beam|channel)|scope(?: mode)?|emission"
    r"|voltage|absorptance|emissivity|fluorescence"
)
NO_REFLECTANCE = re.compile(
    rf"(?i)^(?!.*reflect)(?:.*(?<![a-z])(?:{_SIGNAL})(?![a-z])|(?:raw|dark)\W*$|.*[(\[](?:m?v|raw|adu|cps)[)\]])"
)
"""Words for values that are no reflectance, whatever their size, and that do not say which quantity they are."""
SIGNAL_LINES = re.compile(rf"(?m)^reference spectrum present: no|(?<=\n)(?:egy|e[12])(?=\n)|\A(?:raw )?(?:{_SIGNAL})$")
"""The same as a line above the numbers: from SpectraSuite, from PerkinElmer, or as a title."""
BASELINE = re.compile(r"Baseline \d+ ?%[TR]")
"""Cary saves the instrument's baselines among the scans."""
LEGEND = re.compile(r"Column (\d+): (.+?)(?:~~.*)?")
"""ENVI names its columns in a line each."""

_UNITS = re.compile(rf"(?i)^(?:[xy]_?axis|run \d+|latest):|{REPEAT}\d+$|\s*(?:\(.*\)|\[.*\])")
_ROLES = re.compile("|".join(f"(?P<{role}>{names})" for role, names in HEADINGS.items()))


@lru_cache(maxsize=4096)
def role_of(heading: str) -> str | None:
    """The key in HEADINGS of a heading such as `Absorbance (AU)`, `%R` or `[nm]`."""
    found = _ROLES.fullmatch(plain_name(_UNITS.sub("", heading))) or _ROLES.fullmatch(plain_name(heading))
    return found.lastgroup if found else None


def quantity_of(role: str | None) -> str | None:
    return role if role in VALUES and role not in (UNSTATED, SAMPLE) else None


def quantity_in_units(path: Path, headings: Sequence[str]) -> str | None:
    """The quantity that the units in these headings name."""
    found = {
        next((name for name, unit in IN_UNITS.items() if re.search(unit, heading.lower())), None): heading.strip()
        for heading in headings
    }
    if len(found) > 1 and None not in found:
        one, other, *_ = found.values()
        raise InputError(f'{path} has both "{one}" and "{other}". Put each quantity in a file of its own.')
    return next(iter(found)) if len(found) == 1 else None


def named_values(headings: Sequence[str], wanted: str) -> str | None:
    """The heading that --values means: as it is written, without its unit, or by another word for its quantity."""
    bare = [name for name in headings if plain_name(_UNITS.sub("", name)) == plain_name(wanted)]
    alike = [name for name in headings if quantity_of(role_of(wanted)) and role_of(name) == role_of(wanted)]
    return find_column(headings, wanted) or next(iter([*bare, *alike]), None)


def kinds_in_names(headings: Sequence[str]) -> list[tuple[str, str]] | None:
    """Each heading as a sample and a kind of values, where all are like `leaf1_R` and `leaf1 transmittance`."""
    for form in (r"(?P<name>.+)[ _.-](?P<kind>%?[a-zA-Z]+)", r"(?P<kind>[a-zA-Z]{2,})[ _.-](?P<name>.+)"):
        found = (re.fullmatch(form, _UNITS.sub("", heading)) for heading in headings)
        parts = [(match["name"], match["kind"]) for match in found if match]
        kinds = {kind for _, kind in parts}
        if len(parts) < len(headings) or not all(map(_is_kind, kinds)):
            continue
        # A letter counts only beside its fellow: all by itself, `_T` may be the top of a plant.
        paired = len(kinds) > 1 and len(set(parts)) == len(kinds) * len({name for name, _ in parts})
        if paired or all(len(kind) > 4 and quantity_of(role_of(kind)) for kind in kinds):
            return parts
    return None


def _is_kind(word: str) -> bool:
    return bool(quantity_of(role_of(word)) or re.fullmatch(f"mean|average|{SPREAD}", word.lower()))


def choose_values(path: Path, roles: dict[str, str | None], hints: LayoutHints) -> tuple[str, tuple[str, ...]]:
    """Of a file's kinds of values, by heading, the one to read; and a note if another is as good."""
    if hints.values:
        if (chosen := named_values(list(roles), hints.values)) is None:
            raise InputError(f"{path}, for --values: {unknown_name('column', hints.values, filter(None, roles))}")
        return chosen, ()
    order = [*filter(None, [hints.quantity]), *VALUES[: VALUES.index("counts")], None, *HEADINGS]
    chosen = min(roles, key=lambda name: order.index(roles[name]))
    others = [f'"{name}"' for name, role in roles.items() if name != chosen and role not in ("counts", SAMPLE, BESIDE)]
    return chosen, (f'Read "{chosen}" and not {", ".join(others)}; --values names another.',) if others else ()


def preamble_key(label: str) -> str | None:
    return next((key for key, names in PREAMBLE.items() if re.fullmatch(names, label.casefold().strip(" :"))), None)


def signal_named(*texts: str | None) -> str | None:
    """The first of these headings, titles or units that says its values are no reflectance."""
    return next((text.strip() for text in texts if text and NO_REFLECTANCE.match(text.strip())), None)


class Preamble(NamedTuple):
    """What the lines above the numbers state."""

    fields: dict[str, str]
    quantity: str | None
    axis_unit: str | None
    signal: str | None
    """Their words for values that are no reflectance."""


def read_preamble(path: Path, rows: Sequence[Sequence[str]]) -> Preamble:
    lines = ["\t".join(filter(None, row)) for row in rows]
    said: dict[str, str] = {}
    modes: list[str] = []
    for key, names in PREAMBLE.items():
        words = re.sub(r" (?!\])", "[ \t]", names)
        line = rf"(?im)^#* *(?:{words})(?:\s?[(\[][^\n)\]]*[)\]])?(?: ?[:=]|-->|\t)[ \t]*([^\s:=].*)"
        if key == "quantity":
            modes = [mode.split("\t")[0] for mode in re.findall(line, "\n".join(lines))]
        elif found := re.search(line, "\n".join(lines)):
            said[key] = " ".join(found[1].split()) if key in ("scan_time", "comment") else found[1].split("\t")[0]
    text = "\n".join(lines).replace("\t", " ").casefold()
    maker = next((name for name, sign in MAKERS.items() if re.search(sign, text)), None)
    if instrument := " ".join(filter(None, [said.pop("model", maker), said.pop("serial", None)])):
        said["instrument"] = instrument
    titles = [*modes, *(line for line in lines[:3] if len(line) > 4)]
    titles += [name for name, sign in TITLES.items() if re.search(sign, text, re.MULTILINE)]
    if "raman" in (axis := said.pop("axis", "")).lower():
        raise InputError(f'{path} gives its axis as "{axis}". Export it with wavelengths.')
    quantity = next(filter(None, (quantity_of(role_of(title)) for title in titles)), None)
    signal = signal_named(*modes) or next(iter(SIGNAL_LINES.findall(text)), None)
    return Preamble(said, quantity or quantity_in_units(path, modes[:1]), unit_of(axis), None if quantity else signal)
