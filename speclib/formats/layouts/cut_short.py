"""Text exports that hold less than the lines above their numbers announce."""

import re
from collections.abc import Sequence
from pathlib import Path

from speclib.errors import InputError
from speclib.formats.layouts.number_block import NumberBlock
from speclib.formats.tables.bands import band_number
from speclib.formats.tables.table import JOINT
from speclib.formats.text import refuse_cut_number

BANDS = re.compile(
    r"(?im)^[# ]*(?:number of pixels in (?:processed spectrum|spectrum|file)|pixel count|num_wavelengths|npoints"
    r"|n(?:umber|[or]\.?) of (?:data )?points|digital resolution|gr(?:\n.*){6}\n)[ :=]*(\d{1,6}(?: \d{1,6})*)\b"
)
"""Ocean Optics, ENLIGHTEN, SCiO, JASCO, NIRscan with a count for each section of its scan, and PerkinElmer."""
SCANS = re.compile(r"(?im)^num_records (\d{1,9})$")
"""SCiO."""
LAST_NM = re.compile(r"(?im)^(?:lims: *\d+ *-|xmin ?= ?\d+ xmax ?=) *(\d{3,4})")
"""LI-1800 and ASD."""
HAS_END_MARKER = re.compile(r"(?im)^>+begin processed spectr|^(?:spectrasuite|ooibase32|jaz) .*file")
"""OceanView writes none."""
_REMEDY = "It is cut short: copy it again. If you shortened it yourself, delete that line."


def _text(above: Sequence[Sequence[str]]) -> str:
    return "\n".join(" ".join(filter(None, cells[:50])).strip() for cells in above)


def refuse_fewer(path: Path, above: Sequence[Sequence[str]], stating: re.Pattern[str], count: int, what: str) -> None:
    """Refuse a count of bands or scans below that which one of the rows `above` states."""
    if (line := stating.search(_text(above))) and count < (stated := sum(map(int, line[1].split()))):
        label = line[0].partition("\n")[0]
        raise InputError(f'{path} has {count:,} of the {stated:,} {what} that "{label}" announces. {_REMEDY}')


def refuse_cut_blocks(path: Path, blocks: Sequence[NumberBlock], axis: int) -> None:
    first, last = blocks[0], blocks[-1]
    for block in blocks:
        refuse_fewer(path, block.above, BANDS, len(block.rows), "bands")
    text, end = _text(first.above), band_number(first.lines[-1].split(JOINT)[axis])
    if (line := LAST_NM.search(text)) and end and 100 < end < int(line[1]) - 1:
        raise InputError(f'{path} ends at {end:g} nm, and says "{line[0]}". {_REMEDY}')
    if last.has_footer:
        return
    if HAS_END_MARKER.search(text):
        raise InputError(f'{path} lacks its last line, ">>>>>End". It is cut short: copy it again.')
    # A program that writes one block after another gives them all the same axis.
    axes = ([line.split(JOINT, axis + 1)[axis] for line in block.lines] for block in (first, last))
    if len(last.rows) < len(first.rows) and all(one == other for one, other in zip(*axes, strict=False)):
        raise InputError(f"{path}: its last block of values ends before its first. It is cut short: copy it again.")
    refuse_cut_number(path, last.lines)
