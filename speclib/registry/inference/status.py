"""How far a prediction can be trusted, and why."""

from enum import IntFlag, auto

import numpy as np

from speclib.spectra import Ints

STATUSES = ("ok", "caution", "refused")
OK, CAUTION, REFUSED = range(3)


class Doubt(IntFlag):
    GAPS = auto()
    UNSEEN_FIELD = auto()
    OFF_SCALE = auto()
    UNLIKE = auto()
    IMPOSSIBLE = auto()
    INSTRUMENT = auto()
    SCALE = auto()
    PRESENTATION = auto()
    AXIS = auto()
    COARSER = auto()
    SHIFT = auto()
    PARTIAL = auto()
    EDGE = auto()
    BEYOND = auto()
    CLIPPED = auto()
    SPECIES = auto()
    CULTIVAR = auto()
    ORGAN = auto()
    SEASON = auto()
    FAR = auto()
    NOISY = auto()
    AMBIGUOUS = auto()
    NO_SKILL = auto()
    UNTESTED = auto()
    EXTREME = auto()
    """The last that fits: maps hold doubts in single precision, which is exact for this one since it excludes GAPS."""


NO_NUMBER = Doubt.GAPS | Doubt.UNSEEN_FIELD | Doubt.OFF_SCALE | Doubt.UNLIKE | Doubt.IMPOSSIBLE
CONDITIONS = {"instrument": Doubt.INSTRUMENT, "scale": Doubt.SCALE, "presentation": Doubt.PRESENTATION}
"""How a scan was taken."""
SUBJECTS = {"species": Doubt.SPECIES, "cultivar": Doubt.CULTIVAR, "organ": Doubt.ORGAN, "season": Doubt.SEASON}
"""What it is of."""
STEP_OF_FIELD = CONDITIONS | SUBJECTS
FOREIGN = Doubt(sum(STEP_OF_FIELD.values())) | Doubt.AXIS | Doubt.COARSER | Doubt.SHIFT
NO_INTERVAL = NO_NUMBER | FOREIGN | Doubt.PARTIAL | Doubt.UNTESTED | Doubt.EXTREME

WORDS = {
    Doubt.GAPS: "bands that the model needs are missing, or for a series a clear observation near one of its days",
    Doubt.UNSEEN_FIELD: "the model was not trained for this sample's {fields}",
    Doubt.OFF_SCALE: "far brighter or darker than any training spectrum: a reference panel, or on another scale",
    Doubt.UNLIKE: "nothing like the training spectra",
    Doubt.IMPOSSIBLE: "the model gives an impossible value",
    Doubt.UNTESTED: 'an imported model has no domain or interval until it passes "speclib models check"',
    Doubt.INSTRUMENT: "from an instrument that the model was not trained or checked on",
    Doubt.SCALE: "measured at a scale that the model was not trained or checked on",
    Doubt.PRESENTATION: "presented in a way that the model was not trained or checked on",
    Doubt.ORGAN: "of an organ that the model was neither trained nor tested for",
    Doubt.SPECIES: "of a species that the model was neither trained nor tested for, at least in this campaign",
    Doubt.CULTIVAR: "of a cultivar that the model was neither trained nor tested for",
    Doubt.SEASON: "from a season that the model was neither trained nor tested for",
    Doubt.AXIS: "the wavelengths are those of another instrument",
    Doubt.COARSER: "from an instrument of coarser resolution than the training spectra",
    Doubt.SHIFT: "the batch as a whole has shifted from the training data, as with another instrument or season",
    Doubt.PARTIAL: "has only part of the training spectra's range, so it cannot be fully compared with them",
    Doubt.EXTREME: "so extreme that the model pulls it toward the middle: the true value may lie further out",
    Doubt.CLIPPED: "the model gave an impossible value, and this is the nearest possible one",
    Doubt.NO_SKILL: "in its test on samples like this, the model did not clearly beat a guess without spectra",
    Doubt.NOISY: "so much noisier than the training spectra that the noise outweighs the model's own error",
    Doubt.FAR: "farther from the training data than any new campaign that the model was tested on",
    Doubt.AMBIGUOUS: "taken to be of the campaign of the last update, though it could be of another: state its season",
    Doubt.EDGE: "at or past the edge of the training data",
    Doubt.BEYOND: "the prediction lies outside the range of the training values",
}
_REMEDY = (
    'test the model on ten lab values of these with "speclib models check", or adapt it with "speclib models '
    'recalibrate"; a model of three or more campaigns is tested for the next one'
)


def status_of(doubts: Ints) -> Ints:
    return np.where(doubts & int(NO_NUMBER), REFUSED, doubts != 0).astype(np.uint8)


def reason_for(doubts: int, fields: str = "") -> str | None:
    """The gravest of the doubts, in words, with any change to the number and any remedy."""
    if not doubts:
        return None
    first = next(words.format(fields=fields) for doubt, words in WORDS.items() if doubt & doubts)
    if doubts & NO_NUMBER:
        return first
    added = {doubt: WORDS[doubt] for doubt in (Doubt.CLIPPED, Doubt.NO_SKILL)} | {FOREIGN: _REMEDY}
    return "; ".join(dict.fromkeys([first, *(words for doubt, words in added.items() if doubt & doubts)]))
