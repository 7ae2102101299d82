"""Give a study's model its intervals and its domain."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import polars.selectors as cs
from threadpoolctl import threadpool_limits

from speclib.campaigns import campaign_names
from speclib.fitted.predictors import FieldPredictor, Linear
from speclib.fitted.steps import AbsorbanceStep, ColumnsStep, StandardiseStep
from speclib.fitted.study_model import StudyModel, TargetModel
from speclib.library.loading.study_data import StudyData
from speclib.library.queries.records import SAMPLE
from speclib.numerics.three_way import is_series
from speclib.registry.inference.camera import on_filters
from speclib.registry.inference.domain import Domain
from speclib.registry.inference.margins import Margin, NoiseEffect, TraitErrors
from speclib.registry.inference.model import Model
from speclib.registry.inference.scope import Scope
from speclib.registry.inference.signature import Signature
from speclib.registry.inference.status import CONDITIONS
from speclib.registry.inference.steps import MOST_ACCURACY_LOST, NEW_CAMPAIGN, field_steps, margin_of
from speclib.registry.record import RunRecord
from speclib.schemas.traits import Trait
from speclib.spectra import Floats, Ints, Spectra
from speclib.validation.folds import codes

if TYPE_CHECKING:
    from speclib.library import Library

SAMPLES_RESCANNED = 200
NOISE_LEVELS = (0.003, 0.015, 0.075)
"""Standard deviations of the noise that is tried on a model, as shares of its spectra's size."""
ROWS_WITH_NOISE = 100


def _bands(calibration: TargetModel, names: tuple[str, ...]) -> tuple[set[str], set[str]]:
    """The features that survive a chain's leading cuts, and those of them that its prediction depends on."""
    band_by_band = AbsorbanceStep | StandardiseStep
    steps = [step for step in calibration.pretreatment.steps if not isinstance(step, band_by_band)]
    while steps and isinstance(steps[0], ColumnsStep):
        names, steps = steps[0].names, steps[1:]
    if steps or not isinstance(calibration.selection, ColumnsStep | None):
        return set(names), set(names)
    if calibration.selection is None and calibration.reads is not None:
        return set(names) & set(calibration.reads), set(names) & set(calibration.reads)
    selected = names if calibration.selection is None else calibration.selection.names
    if isinstance(calibration.predictor, Linear):
        weighed = calibration.predictor.coefficients[: len(selected)].any(axis=1)
        selected = tuple(selected[k] for k in np.flatnonzero(weighed)) or selected
    return set(names), set(selected)


def _grids(library: "Library | None", data: StudyData) -> list[Spectra]:
    """The axis of a study's data, and those that its scans came on. Satellite series have none."""
    if not data.features.is_band.all():
        return []
    stored = data.samples["grid_id"].drop_nulls().unique().sort() if library and "grid_id" in data.samples else ()
    own = Spectra(data.features.values[:0], data.wavelengths, data.quantity)
    return [own, *(library.grid(grid_id) for grid_id in stored if library)]


def lineage_of(data: StudyData) -> dict[str, Any]:
    return {"library_id": data.library_id, "library_version": data.library_version, "data_sha256": data.sha256}


def _possible(known: Trait | None, values: Floats) -> tuple[float, float]:
    """The trait's plausible range. Without one, a trait whose values all have one sign keeps it."""
    low, high = (float(known.low), float(known.high)) if known else (-math.inf, math.inf)
    return (
        0.0 if low == -math.inf and np.nanmin(values) >= 0 else low,
        0.0 if high == math.inf and np.nanmax(values) <= 0 else high,
    )


def _traits(library: "Library | None", core: StudyModel, record: RunRecord) -> dict[str, TraitErrors]:
    assert record.predictions is not None
    vocabulary, traits = library.traits() if library else {}, {}
    for target in (target for target in core.units if target not in core.classes):
        parts = record.predictions.filter(target=target).partition_by("subset")
        margins, values = {part["subset"][0]: margin_of(part) for part in parts}, record.data.targets[target]
        traits[target] = TraitErrors(
            _possible(vocabulary.get(target), values),
            (float(np.nanmin(values)), float(np.nanmax(values))),
            {subset: margin.half_width for subset, margin in margins.items()},
            factors={subset: m.factor for subset, m in margins.items() if m.factor and _has_deviations(core, target)},
        )
    return traits


def _has_deviations(core: StudyModel, target: str) -> bool:
    models = (by_target[target] for by_target in core.calibrations.values() if target in by_target)
    return all(isinstance(model.predictor, FieldPredictor) for model in models)


def _steps(core: StudyModel, record: RunRecord, target: str, held_out: str | None) -> dict[str, Margin]:
    """The steps that the study tested this target on."""
    assert record.predictions is not None
    data, own = record.data, record.predictions.filter(target=target)
    across = own.clear() if record.campaign_predictions is None else record.campaign_predictions.filter(target=target)
    steps = field_steps([own, across], data.samples.drop(target, strict=False), pl.Series(data.known(target)), held_out)
    if len(across):
        skilled = target not in record.without_skill_on_campaigns
        steps[NEW_CAMPAIGN] = replace(margin_of(across, across["campaign"]), has_skill=skilled)
    elif held_out:
        steps[NEW_CAMPAIGN] = margin_of(own, data.samples[held_out].gather(own["row"]))
    if target in core.classes:
        # A class has no interval to widen, so a step that cost accuracy stays in doubt.
        return {step: m for step, m in steps.items() if m.error <= margin_of(own).error + MOST_ACCURACY_LOST}
    return steps if _has_deviations(core, target) else {step: replace(m, factor=None) for step, m in steps.items()}


def _left_out(record: RunRecord, held_out: str | None) -> Ints | None:
    """Numbers for the campaigns, or the values of a field, that the study left out in turn."""
    if record.campaign_predictions is not None and not held_out:
        return codes(campaign_names(record.data.samples))
    return codes(record.data.samples[held_out].to_list()) if held_out else None


def with_noise_effects(model: Model, values: Floats, fields: pl.DataFrame) -> Model:
    """Measure what noise does to the predictions, so that a noisy scan's interval can allow for it."""
    domain, rng = model.scopes[0].domain, np.random.default_rng(0)
    if domain.gauge is None:
        return model
    rows = np.resize(rng.permutation(len(values)), ROWS_WITH_NOISE)
    levels = np.sqrt(np.mean(values[rows] ** 2)) * np.array([0, *NOISE_LEVELS])
    noisy = np.vstack([values[rows] + rng.normal(0, level, values[rows].shape) for level in levels])
    readings = domain.gauge.excess(domain.bin(noisy)).reshape(len(levels), -1).mean(axis=1)[1:]
    effects, noticed = {}, readings > 0
    for target, outputs in model.outputs(noisy, fields[np.tile(rows, len(levels))]).items():
        outputs = outputs[:, 0] if target in model.traits else outputs.argmax(axis=1)
        by_level = outputs.reshape(len(levels), -1)
        changes = (by_level[1:] - by_level[0]) ** 2 if target in model.traits else by_level[1:] != by_level[0]
        if noticed.any() and (known := np.isfinite(by_level[0])).any():
            effects[target] = NoiseEffect(readings[noticed], changes[noticed][:, known].mean(axis=1))
    return replace(model, noise=effects)


def with_scan_variance(model: Model, library: "Library", data: StudyData, where: str | None) -> Model:
    """Out-of-fold errors are those of averaged scans. Single scans of some training samples show what that hides."""
    if "n_scans" not in data.samples or (data.samples["n_scans"] == 1).all() or not model.traits:
        return model
    repeated = data.samples.filter(pl.col("n_scans") > 1).select(SAMPLE)
    chosen, parts = repeated.gather_every(len(repeated) // SAMPLES_RESCANNED + 1), []
    for fields, spectra in library.scans(where, data.library_version, excluded=False):
        rows = fields.select(SAMPLE).with_row_index().join(chosen, on=SAMPLE, how="semi")["index"].to_numpy()
        if len(rows):
            values = model.aligned(spectra.take(rows))
            outputs = model.outputs(values, fields[rows], np.isfinite(values.sum(axis=1)))
            predicted = {f"_{target}": outputs[target][:, 0] for target in model.traits}
            parts.append(fields[rows].select(*SAMPLE, *CONDITIONS).with_columns(**predicted).fill_nan(None))
    variances = pl.concat(parts).group_by(*SAMPLE, *CONDITIONS).agg(pl.all().var()).select(cs.float().mean())
    scans = 1 / float(np.mean(1 / data.samples["n_scans"].to_numpy()))
    traits = {
        target: replace(trait, scan_variance=variances[f"_{target}"][0] or 0.0, scans=scans)
        for target, trait in model.traits.items()
    }
    return replace(model, traits=traits)


def model_from_study(library: "Library | None", record: RunRecord, settings: Mapping[str, Any]) -> Model:
    """The record's model, with everything that it needs to judge its input away from the library."""
    core, data = record.model, record.data
    assert core is not None
    core, inputs, camera = on_filters(core, data.features)
    bands = [_bands(one, core.features) for by_target in core.calibrations.values() for one in by_target.values()]
    kept, needed = (set().union(*names) for names in zip(*bands, strict=True))
    used = np.flatnonzero([name in kept for name in core.features])
    features = inputs.columns(used)
    held_out = (settings.get("validation") or {}).get("hold_out")
    left_out = _left_out(record, held_out)
    with threadpool_limits(1):  # On a busy machine, threads make these small decompositions ten times as slow.
        domain = Domain.fit(features, data.groups, left_out)
        signature = Signature.fit(domain.bin(features.values), data.groups, data.samples, left_out)
    model = Model(
        core,
        used,
        np.array([name in needed for name in features.names]),
        inputs.values.mean(axis=0),
        _traits(library, core, record),
        (Scope.of(domain, signature, features.values, data.samples, _grids(library, data)),),
        (settings.get("series") or {}) if is_series(core.features) else None,
        trained_on=lineage_of(data),
        camera=None if camera is None else camera.only(used),
        steps={target: _steps(core, record, target, held_out) for target in core.units},
        without_skill=record.without_skill,
    )
    model = with_noise_effects(model, features.values, data.samples)
    return model if library is None else with_scan_variance(model, library, data, settings.get("where"))
