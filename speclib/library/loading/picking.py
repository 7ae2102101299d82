"""Which samples to send to the lab."""

import numpy as np
import polars as pl

from speclib.alike import first_alike
from speclib.errors import InputError, unknown_name
from speclib.library.loading.cohort import cohort
from speclib.library.loading.matrix import assemble
from speclib.library.quality.scan_rules import reliable_bands
from speclib.library.queries.records import SAMPLE
from speclib.library.storage.snapshot import Snapshot
from speclib.numerics.kennard_stone import kennard_stone
from speclib.schemas.tables import SAMPLE_FIELDS
from speclib.schemas.traits import find_trait


def pick(snapshot: Snapshot, count: int, trait: str | None, where: str | None, mix: list[str]) -> pl.DataFrame:
    if count < 1:
        raise InputError(f"Ask for 1 sample or more, not {count}.")
    known = find_trait(trait, snapshot.traits) if trait else None
    if trait and not known:
        raise unknown_name("trait", trait, snapshot.traits)
    data = assemble(snapshot, cohort(snapshot, "scans", None, where, None, mix), mix)
    rows = np.unique(first_alike(data.samples, SAMPLE))
    samples, values = data.samples[rows], data.features.values[np.ix_(rows, reliable_bands(data.wavelengths))]
    taken = samples[known.name].is_not_null().to_numpy() if known and known.name in samples else None
    chosen, distances = kennard_stone(values, count, taken)
    if not len(chosen):
        raise InputError(f"Every one of these samples has a value of {trait} already.")
    fields = [name for name in ("dataset", *SAMPLE_FIELDS) if samples[name].count()]
    return samples[chosen].select(fields).with_columns(distance=distances).with_row_index("rank", 1)
