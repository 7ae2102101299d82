"""Put the script together: what it is, the interpreter, speclib's constants, the model, and its self-test."""

import textwrap
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np
import polars as pl

from speclib import campaigns, spectra
from speclib.errors import InputError
from speclib.fitted import covariance, kernels, noise, process, steps, study_model
from speclib.formats.layouts import mistyped
from speclib.formats.tables import bands, numbers
from speclib.registry.inference import batches, camera, domain, margins, scope, signature, status
from speclib.registry.inference.model import EDGE_NM, MOST_HELD_BACK, Model, answered_by
from speclib.schemas.fields import SYNONYMS
from speclib.workflows.importing import columns
from speclib.workflows.importing.files import scale
from speclib.workflows.models.r_script.literals import RWriter
from speclib.workflows.predict import LoadedModel

SOURCES = ("basics", "steps", "predictors", "process", "domain", "answers", "reading")
SHARED = {
    spectra: "SAME_BAND_NM",
    campaigns: "MEASUREMENT_FIELDS RECOGNISED",
    steps: "FLOOR SPLICE_EDGE_NM SPLICE_FADE_NM",
    kernels: "ROUNDING",
    study_model: "WHOLE",
    process: "BLEND_SHARE",
    batches: "UNKNOWN_CAMPAIGN CLEARLY_NEARER FEWEST_VALUES",
    camera: "MOST_CAMERA_BANDS CENTRE_TOLERANCE",
    domain: "NEIGHBOURS SIZE_FACTOR",
    margins: "NORMAL_90",
    scope: "HARMLESS_STEP_NM NAMED_LENIENCE COARSER_BY SMOOTHER_BY",
    signature: "BATCH_SHARE MOST_ROWS",
    status: "NO_NUMBER NO_INTERVAL FOREIGN CONDITIONS SUBJECTS",
    bands: "USUAL_CUTS",
    mistyped: "LEAST_CHECKED",
    numbers: "MISSING MISSING_NUMBERS",
    columns: "ID_COLUMNS",
    scale: "RATIOS FRACTION_UP_TO PERCENT_FROM PERCENT_UP_TO",
}
"""The constants that R takes from speclib under their own names."""
USAGE = """\
In a shell:  Rscript THIS.R spectra.csv out.csv [season=2026 instrument=NAME ...] [divide_by=100]
In R:        source("THIS.R"); predict_spectra(my_data_frame, season = "2026")
Self-test:   Rscript THIS.R
It needs base R alone. Give a row for each scan, and a column for each band, named in nm: 550, X550 or Wave_550.
Each row is predicted as one scan, as by "speclib predict --each-scan". The rows are judged together, as a batch."""
LACKS = (
    "Unlike speclib, this script does not check the instrument's band widths, saturated scans, or whether the values "
    "are of another quantity. It makes the other domain checks."
)


def _constants(loaded: LoadedModel) -> dict[str, Any]:
    model = loaded.model
    fields = dict.fromkeys([*campaigns.MEASUREMENT_FIELDS, *status.STEP_OF_FIELD, *loaded.fields])
    return {name: getattr(module, name) for module, names in SHARED.items() for name in names.split()} | {
        "EDGE_NM": EDGE_NM,
        "MOST_HELD_BACK": MOST_HELD_BACK,
        "NOISE_ORDER": noise.ORDER,
        "BAND_LIMIT": covariance.LIMIT,
        "BAND_PREFIX": bands.PREFIX.replace("λ|", ""),
        "DOUBT": dict(status.Doubt.__members__),
        "REASONS": {
            doubt.name: words.format(fields=" or ".join(loaded.fields)) for doubt, words in status.WORDS.items()
        },
        "ANSWERED_BY": {step: answered_by(step) for tested in model.steps.values() for step in tested},
        "FIELD_NAMES": {
            field: [field, *SYNONYMS.get(field, "").split(), *columns.NEAR_SYNONYMS.get(field, "").split()]
            for field in fields
        },
        "RESAMPLED": bool(model.source and model.source["resamples"]),
        "MODEL_NAME": loaded.exported_as or loaded.name,
        "LACKS": LACKS if model.scopes else "This imported model has passed no check, so it has no domain to check.",
    }


def _self_test(model: Model) -> dict[str, Any]:
    """Three made-up spectra near the training mean, and what speclib says of them."""
    ripples = np.sin(np.outer([3, 7, 11], np.linspace(0.1, 1, len(model.used))))
    values, core = model.mean[model.used] * (1 + 0.01 * ripples), model.core
    subset, calibrations = next(iter(core.calibrations.items()))
    stated = {"_row": "", **dict(zip(core.by, subset.split(", ", len(core.by) - 1), strict=False))}
    if covariates := next(iter(calibrations.values())).covariates:
        stated |= {name: str(mean + spread) for name, (mean, spread) in covariates.moments.items()}
        stated |= {name: levels[-1] for name, levels in covariates.levels.items()}
    fields = {name: [value] * len(values) for name, value in stated.items()}
    found = model.predict_values(values, pl.DataFrame(fields))
    expected = np.column_stack([found.unclamped.ravel(), found.half_widths.ravel(), found.doubts.ravel()])
    return {"values": values, "fields": fields, "expected": expected}


def r_script(loaded: LoadedModel, card: str) -> str:
    """One file that gives the model's predictions, intervals and statuses. `card` becomes its opening comment."""
    model, writer = loaded.model, RWriter()
    if model.core.classes or model.series is not None:
        kind = "predicts classes" if model.core.classes else "reads satellite series"
        raise InputError(f"{loaded.name} {kind}, which the script in R cannot do. Export a bundle: --out FILE.zip.")
    constants = _constants(loaded)
    about = [*USAGE.splitlines(), *textwrap.wrap(constants["LACKS"], 116), "", *card.splitlines()]
    defined = constants | {"ABOUT": about, "MODEL": replace(model, trained_on={}, source=None)}
    definitions = [f"{name} <- {writer.literal(value)}" for name, value in defined.items()]
    definitions.append(f"SELF_TEST <- {writer.literal(_self_test(model))}")
    comments = [f"# {line}".encode("ascii", "backslashreplace").decode().rstrip() for line in about]
    sources = [(files(__package__) / f"{name}.R").read_text(encoding="ascii") for name in SOURCES]
    ending = "if (sys.nframe() == 0 && !interactive()) run_command() else self_test()\n"
    return "\n".join([*comments, "", *sources, "# ---- The model. ----", writer.numbers(), *definitions, ending])
