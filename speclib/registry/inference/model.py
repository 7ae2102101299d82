"""A model that knows its wavelengths, its errors and its limits."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from speclib.campaigns import RECOGNISED
from speclib.errors import InputError
from speclib.features import Features, wavelengths_of
from speclib.fitted.process import CampaignProcess, fields_or_none
from speclib.fitted.study_model import Estimate, StudyModel, subset_names
from speclib.registry.inference.batches import UNKNOWN_CAMPAIGN, RowFindings, alike, assess
from speclib.registry.inference.camera import Camera
from speclib.registry.inference.margins import NORMAL_90, Margin, NoiseEffect, TraitErrors
from speclib.registry.inference.prediction import Prediction
from speclib.registry.inference.scope import Scope
from speclib.registry.inference.status import FOREIGN, NO_INTERVAL, NO_NUMBER, STEP_OF_FIELD, Doubt
from speclib.registry.inference.steps import NEW_CAMPAIGN
from speclib.spectra import Floats, Ints, Mask, Spectra, covers, interpolate

EDGE_NM = 1.0
"""An axis may fall short of the model's by this much, which is well inside the width of its last band."""
MOST_FLIPPED = 0.05
"""The share of classes that a scan's noise may be expected to change."""
MOST_HELD_BACK = 0.5
"""Of the half-width: how far the default model may hold an unusual scan back, and still give its interval."""


@dataclass(frozen=True, eq=False)
class Standardisation:
    """Piecewise direct standardisation: each band becomes a weighted sum of those beside it, plus an offset."""

    neighbours: Ints
    weights: Floats
    offset: Floats

    def apply(self, values: Floats) -> Floats:
        parts = (values[:, bands] * weights for bands, weights in zip(self.neighbours, self.weights, strict=True))
        return sum(parts, self.offset)


@dataclass(frozen=True, eq=False)
class Model:
    core: StudyModel
    used: Ints
    """The features that are left after cropping: input is compared with the training data on these."""
    needed: Mask
    """Of those, the ones that the prediction depends on."""
    mean: Floats
    """The training mean, which stands in for the others."""
    traits: dict[str, TraitErrors]
    scopes: tuple[Scope, ...]
    """That of the training data, then those on which it passed a check. An imported model starts with none."""
    series: dict[str, Any] | None = None
    """The settings of the date grid, for a model of satellite series."""
    standardisation: Standardisation | None = None
    trained_on: dict[str, Any] = field(default_factory=dict)
    """`library_id`, `library_version` and `data_sha256`."""
    camera: Camera | None = None
    """The filters that `names` stand for, in a model that reads nothing else."""
    steps: dict[str, dict[str, Margin]] = field(default_factory=dict)
    """By target: the steps that it was tested on, which are `campaign` and the names of fields."""
    noise: dict[str, NoiseEffect] = field(default_factory=dict)
    without_skill: tuple[str, ...] = ()
    """The targets for which its study did not beat a guess without spectra."""
    campaigns_without_skill: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By target: those in which an update did not beat the mean of their lab values."""
    source: dict[str, Any] | None = None
    """For a model that was fitted elsewhere: its `file`, its `citation`, and what was stated of it."""

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the features in `used`."""
        return tuple(self.core.features[column] for column in self.used)

    @property
    def wavelengths(self) -> Floats:
        return wavelengths_of(self.core.features)[self.used]

    def check_input(self, grid: Spectra) -> None:
        """Refuse spectra of another quantity, or an axis that lacks bands that the model needs."""
        if self.series is not None:
            raise InputError("This model predicts from satellite series, and these are spectra.")
        if grid.quantity != self.core.quantity:
            raise InputError(
                f"The model needs {self.core.quantity}, and these spectra are {grid.quantity}. "
                "If they were misread, name their quantity with --quantity."
            )
        needed, nm = self.wavelengths[self.needed], grid.wavelengths
        if self.camera is not None:
            if self.camera.gave(nm):
                self.camera.check(nm, self.needed)
                return
            needed = self.camera.only(self.needed).wavelengths
        if len(missing := np.flatnonzero(~covers(nm, _nudged(needed, nm)))):
            runs = np.split(needed[missing], np.flatnonzero(np.diff(missing) > 1) + 1)
            spans = ", ".join(f"{run[0]:g} to {run[-1]:g}" if len(run) > 1 else f"{run[0]:g}" for run in runs)
            raise InputError(
                f"The model needs bands from {needed[0]:g} to {needed[-1]:g} nm. These spectra run from {nm[0]:g} to "
                f"{nm[-1]:g} nm and do not cover {len(missing)} of them ({spans} nm). "
                f"Train a model on the range that they have, as with --pretreat crop:{nm[0]:g}-{nm[-1]:g}."
            )

    def align(self, spectra: Spectra) -> Floats:
        """The values on the model's wavelengths: short gaps bridged, NaN where there is nothing to go by."""
        self.check_input(spectra)
        return self.aligned(spectra)

    def aligned(self, spectra: Spectra) -> Floats:
        """`align` without its check."""
        if self.camera is None:
            return _on_axis(spectra, self.wavelengths)
        if self.camera.gave(spectra.wavelengths):
            return self.camera.measured(spectra)
        return self.camera.simulated(_on_axis(spectra, self.camera.wavelengths))

    def predict_spectra(self, spectra: Spectra, fields: pl.DataFrame | None = None) -> Prediction:
        """`fields` has a row a scan: its instrument and scale if known, and what the model was split by."""
        return self.predict_values(self.align(spectra), fields, spectra)

    def predict_values(
        self, values: Floats, fields: pl.DataFrame | None = None, grid: Spectra | None = None
    ) -> Prediction:
        """From rows x `names`, which came on `grid`."""
        complete = np.isfinite((values if self.needed.all() else values[:, self.needed]).sum(axis=1))
        nm = self.wavelengths if self.camera is None else self.camera.wavelengths
        found = assess(self.scopes, values, fields, complete, grid, nm)
        if self.scopes and self.scopes[0].signature is not None:
            fields = fields_or_none(fields, len(values)).with_columns(found.campaigns.alias(RECOGNISED))
        estimates = self.estimates(values, fields, found.doubts & int(NO_NUMBER) == 0)
        answers = []
        for target, estimate in estimates.items():
            scopes = [scope for scope in self.scopes if target not in scope.unmeasured]
            own = found if len(scopes) == len(self.scopes) else assess(scopes, values, fields, complete, grid, nm)
            answers.append(self._answer(target, estimate, own, values, fields))
        numbers, lower, upper, doubts, unclamped, half_widths = map(np.column_stack, zip(*answers, strict=True))
        probabilities = {target: estimates[target].outputs for target in self.core.classes}
        return Prediction(
            self.core,
            numbers,
            lower,
            upper,
            doubts,
            probabilities,
            unclamped,
            half_widths,
            (found.campaigns != UNKNOWN_CAMPAIGN).to_numpy(),
            {target: one.deviations for target, one in estimates.items() if self.source and self.source["resamples"]},
        )

    def standardised(self, values: Floats) -> Floats:
        """Rows x `names` as the training instrument would have given them, without gaps."""
        values = values.astype(float, copy=False)
        if not self.needed.all() and (gaps := np.isnan(values)).any():
            values = np.where(gaps, self.mean[self.used], values)
        return values if self.standardisation is None else self.standardisation.apply(values)

    def features(self, values: Floats) -> Features:
        """Rows x `names` as the study's model takes them."""
        full = part = self.standardised(values)
        if len(self.used) < len(self.mean):
            full = np.tile(self.mean, (len(part), 1))
            full[:, self.used] = part
        return Features(full, self.core.features)

    def estimates(self, values: Floats, fields: pl.DataFrame | None, rows: Mask | None = None) -> dict[str, Estimate]:
        """By target, with no question asked. Other rows are NaN."""
        rows = np.ones(len(values), bool) if rows is None else rows
        estimates = self.core.blank(len(values))
        if not rows.any():
            return estimates
        if not rows.all():
            values, fields = values[rows], None if fields is None else fields.filter(rows)
        for target, (outputs, deviations) in self.core.estimates(self.features(values), fields).items():
            trait = self.traits.get(target)
            outputs = outputs if trait is None else trait.slope * outputs + trait.bias
            estimates[target].place(rows, Estimate(outputs, deviations))
        return estimates

    def outputs(self, values: Floats, fields: pl.DataFrame | None, rows: Mask | None = None) -> dict[str, Floats]:
        """By target, rows x 1 values or rows x classes probabilities."""
        return {target: found.outputs for target, found in self.estimates(values, fields, rows).items()}

    def subsets(self, fields: pl.DataFrame | None) -> list[str] | None:
        known = fields is not None and self.core.by and set(self.core.by) <= set(fields.columns)
        return subset_names(fields, self.core.by) if fields is not None and known else None

    def _tested(self, target: str, doubts: Ints, deviations: Floats) -> tuple[Ints, Floats]:
        """The doubts without those that a test has answered, and the half-width that those tests ask of each row."""
        left, half_widths = doubts.copy(), np.zeros(len(doubts))
        for step, margin in self.steps.get(target, {}).items():
            answered = answered_by(step)
            rows = doubts & int(answered) != 0
            left[rows] = left[rows] & ~int(answered) | (0 if margin.has_skill else Doubt.NO_SKILL.value)
            half_widths[rows] = np.fmax(half_widths[rows], margin.half_widths(deviations[rows]))
        return left | (Doubt.NO_SKILL.value if target in self.without_skill else 0), half_widths

    def _held_back(self, target: str, values: Floats, fields: pl.DataFrame | None, rows: Mask) -> Floats:
        """How far the default model's limit on each band moved these rows' values. NaN for other rows and models."""
        moved, models = np.full(len(rows), np.nan), self.core.calibrations.values()
        if rows.any() and any(isinstance(one[target].predictor, CampaignProcess) for one in models if target in one):
            for part in self.core.parts(self.features(values[rows]), fields_or_none(fields, len(rows)).filter(rows)):
                if part.target == target and isinstance(process := part.model.predictor, CampaignProcess):
                    moved[np.flatnonzero(rows)[part.rows]] = process.held_back(part.inputs, part.fields)
        return moved * abs(self.traits[target].slope)

    def _answer(
        self, target: str, estimate: Estimate, found: RowFindings, values: Floats, fields: pl.DataFrame | None
    ) -> tuple[Any, ...]:
        """One target's values, lower and upper bounds, doubts, unclamped values and half-widths."""
        value, nothing = estimate.outputs[:, 0], np.full(len(estimate.outputs), np.nan)
        doubts, of_steps = self._tested(target, found.doubts, estimate.deviations)
        doubts |= found.untested_species * Doubt.SPECIES.value
        if campaigns := self.campaigns_without_skill.get(target):
            doubts |= found.campaigns.is_in(campaigns).to_numpy() * Doubt.NO_SKILL.value
        unseen = Doubt.UNSEEN_FIELD if self.core.by or self.core.covariates else Doubt.IMPOSSIBLE
        doubts |= (~np.isfinite(value) & (doubts & int(NO_NUMBER) == 0)) * unseen.value
        of_noise = self.noise[target].at(found.noise) if target in self.noise else np.zeros(len(value))
        if (trait := self.traits.get(target)) is None:
            doubts |= (of_noise > MOST_FLIPPED) * Doubt.NOISY.value
            classes = np.where(doubts & int(NO_NUMBER), np.nan, estimate.outputs.argmax(axis=1))
            return classes, nothing, nothing, doubts, classes, nothing
        own = trait.own_half_widths(self.subsets(fields), estimate.deviations)
        scans = fields["n_scans"].fill_null(1).to_numpy().clip(1) if fields is not None and "n_scans" in fields else 1
        # A new instrument's pattern reads as noise too, and the errors on new campaigns have counted it already.
        squares = np.maximum(of_steps**2, own**2 + NORMAL_90**2 * of_noise)
        half = np.sqrt(squares + trait.of_fewer_scans(scans))
        doubts |= (squares > 2 * np.maximum(of_steps, own) ** 2) * Doubt.NOISY.value
        possible = np.clip(value, *trait.possible)
        # A value whose interval still reaches possible ones is a small amount, measured with error.
        # Under other conditions the error has no known bound, and the fault is not the sample's.
        reach = np.where(found.doubts & int(FOREIGN), np.inf, np.nan_to_num(half))
        doubts |= (np.abs(value - possible) > reach) * Doubt.IMPOSSIBLE.value
        doubts |= (np.abs(value - possible) > 0) * Doubt.CLIPPED.value
        beyond = np.abs(value - np.clip(value, *trait.trained)) > half
        doubts |= (beyond | ((value < 0) & (trait.trained[0] >= 0))) * Doubt.BEYOND.value
        # The default model cannot follow a scan far past its training data, and no held-out error was measured there.
        unusual = (beyond | (doubts & int(Doubt.EDGE) != 0)) & (doubts & int(NO_INTERVAL) == 0)
        moved = self._held_back(target, values, fields, unusual)
        doubts |= (moved >= np.where(beyond, 0, MOST_HELD_BACK * half)) * Doubt.EXTREME.value
        bounds = np.where(doubts & int(NO_INTERVAL), np.nan, np.clip([value - half, value + half], *trait.possible))
        return np.where(doubts & int(NO_NUMBER), np.nan, possible), *bounds, doubts, value, half


def answered_by(step: str) -> Doubt:
    """The doubts that a test of this step settles."""
    doubt = Doubt.SHIFT if step == NEW_CAMPAIGN else STEP_OF_FIELD[step]
    return doubt | Doubt.AXIS if step == "instrument" else doubt


def _on_axis(spectra: Spectra, wanted: Floats) -> Floats:
    nm = spectra.wavelengths
    values = interpolate(spectra.values, nm, _nudged(wanted, nm))
    holed = np.flatnonzero(~np.isfinite(values.sum(axis=1)))
    values[holed] = np.nan
    for rows in alike(np.isfinite(spectra.values[holed])):
        if (known := np.isfinite(spectra.values[holed[rows[0]]])).sum() > 1:
            present = spectra.values[np.ix_(holed[rows], known)]
            values[holed[rows]] = interpolate(present, nm[known], _nudged(wanted, nm[known]))
    return values


def _nudged(wanted: Floats, nm: Floats) -> Floats:
    nearest = np.clip(wanted, nm[0], nm[-1])
    return np.where(np.abs(nearest - wanted) <= EDGE_NM, nearest, wanted)
