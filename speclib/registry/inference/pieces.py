"""Work on many rows a few at a time: arrays that fit the processor's cache are several times as quick."""

from collections.abc import Callable
from typing import Any

import numpy as np

from speclib.spectra import Floats

PIECE_VALUES = 200_000


def by_pieces(function: Callable[[Floats], Any], rows: Floats) -> Any:
    """`function(rows)`, for a function that treats each row by itself."""
    step = max(1, PIECE_VALUES // max(1, rows.shape[1]))
    if len(rows) <= step:
        return function(rows)
    return np.concatenate([function(rows[start : start + step]) for start in range(0, len(rows), step)])
