"""What a column's name means."""

import re

from speclib.formats.layouts.layout import SCAN_NAME
from speclib.formats.tables.table import plain_name
from speclib.schemas.fields import SYNONYMS
from speclib.schemas.tables import BOOKKEEPING, SAMPLES, SPECTRA
from speclib.spectra import QUANTITIES

ID_COLUMNS = (
    *("sample_id", "observation_id", "sample", "sample_name", "sample_code", "sample_number", "sample_no", "id"),
    *("leaf_id", "spectra names", SCAN_NAME, "spectrum_id"),
)
"""The first of these that a table has names its samples."""
LIKELY_ID_COLUMNS = ("spectra", "spectrum", "spectrum_name", "tag")
"""These do where they are filled in, and differ enough."""
FILE_COLUMNS = ("file", "file_name", "scan_file", "spectrum_file", "source_file", "path")
"""Where a manifest names files."""
SCAN_EXTENSION = r"(?i)(?:\.(?:asd|sed|sig|txt|csv|tsv|spc|j?dx|jaz|prn|ttt|trt|dpt))+$"
QUANTITY_COLUMNS = (
    "quantity",
    "measurement_quantity",
    "spectrum_type",
    "measurement",
    "measurement_type",
    "mode",
    "mode_unit",
)
LIKELY_QUANTITY_COLUMNS = ("type", "kind", "variable", "property", "data_type", "spectra_type")
"""These give the quantity where each cell spells one out."""
UNIT_COLUMNS = ("unit", "units", "measurement_units", "spectral_units")
QUANTITY_WORDS = {
    **{name: name for name in QUANTITIES},
    **dict.fromkeys(("r", "refl", "reflection"), "reflectance"),
    **dict.fromkeys(("t", "trans", "transm", "transmitance", "transmission"), "transmittance"),
    "abs": "absorbance",
    **dict.fromkeys(("raw", "raw_counts", "dn", "scope", "intensity"), "counts"),
    **dict.fromkeys(("raw counts", "raw signal", "digital number", "signal", "energy", "single beam"), "counts"),
}

NEAR_SYNONYMS = {
    "species": "scientific_name species_name latin_name species_code",
    "cultivar": "gen",
    "stage": "phenology",
    "season": "year_sampled",
    "site": "site_code site_id site_name location_name vineyard",
    "instrument": "instrument_code instrument_model sensor device_id",
    "presentation": "fresh_dry",
}
"""Names that fill a field where nothing better does, and also stay as they are."""
LAB_FIELDS = ("method", "batch", "lab_date")

_FIELD_OF = {plain_name(name): field for field, others in SYNONYMS.items() for name in (field, *others.split())}
_FIELD_OF |= {"sampleid": "sample_id", "sample": "sample_id", "id": "sample_id"}
_TAKEN = {*SAMPLES.types, *SPECTRA.types, *BOOKKEEPING, "signal", "spread", "attributes"}


def field_name(name: str) -> str:
    """The field that the user means by this name: one of the library's, or a new one."""
    return _FIELD_OF.get(plain_name(name)) or attribute_name(name.strip())


def attribute_name(column: str) -> str:
    """The name under which a column is kept: its own, unless the library uses that for something else."""
    return f"given_{column.lower().lstrip('_')}" if column.lower() in _TAKEN or re.match("_", column) else column
