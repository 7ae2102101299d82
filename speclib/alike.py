"""Which rows of a table are alike."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from speclib.spectra import Ints


def first_alike(rows: pl.DataFrame, key: Sequence[str]) -> Ints:
    """For each row, the first row with the same key."""
    # Ids and digests seldom repeat, and counting them takes a fifth of the time of grouping.
    if any(rows[name].n_unique() == len(rows) for name in key if name in ("sample_id", "_digest")):
        return np.arange(len(rows))
    numbered = pl.DataFrame({str(place): rows[name] for place, name in enumerate(key)}).with_row_index()
    return numbered.select(pl.col("index").min().over(numbered.columns[1:])).to_series().to_numpy().astype(np.int64)
