"""The update: condition the default model on a few lab values of a new campaign."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from speclib.campaigns import campaign_labels
from speclib.features import Features
from speclib.fitted.process import CAMPAIGN, CULTIVAR, CampaignProcess, LocalUpdate, Posterior, labels_of
from speclib.fitted.study_model import SubsetInputs
from speclib.numerics.cholesky import inverse_factor
from speclib.parallel import streamed
from speclib.registry.inference.margins import NORMAL_90, Margin, half_width
from speclib.registry.inference.model import Model
from speclib.registry.inference.scope import Scope, names_in
from speclib.registry.inference.steps import field_steps
from speclib.spectra import Floats, Ints, Mask
from speclib.validation.folds import Fold, codes, group_folds
from speclib.workflows.models import slips
from speclib.workflows.models.evidence import Adaptation, Evidence
from speclib.workflows.models.learnt import Standing
from speclib.workflows.models.slips import TRUST

FEWEST = 3
FEWEST_FOR_OWN, FEWEST_TO_BLEND = 10, 20
"""Groups. In between, a model of the new lab values alone counts only if it halves the library's squared error."""
MOST_FOLDS, OWN_FOLDS = 20, 5
MOST_CONDITIONED = 1000
REFUTED = 2.0
"""Held-out errors of this many times the expected ones show that the study's intervals say nothing of the campaign."""


def can_update(model: Model) -> bool:
    models = (one for by_target in model.core.calibrations.values() for one in by_target.values())
    return all(isinstance(one.predictor, CampaignProcess) for one in models)


@dataclass(frozen=True, eq=False)
class _LabValues:
    """One subset's rows with one target, as its process takes them."""

    inputs: Features
    fields: pl.DataFrame
    observed: Floats
    groups: Ints
    fresh: Mask
    """Those that neither the training nor an earlier update has had."""
    believed: Mask
    """All but those that look like slips, which are not learnt from."""

    def folds(self, most: int) -> list[Fold]:
        return group_folds(self.groups, min(most, len(np.unique(self.groups))))

    def alone(self, rows: Ints) -> CampaignProcess:
        """A model of these rows and no others."""
        from speclib.models.process import fit_process

        rows = rows[self.believed[rows]]
        return fit_process(self.inputs.rows(rows), self.observed[rows], codes(self.groups[rows]), self.fields[rows], 0)

    def held_out_alone(self) -> Floats:
        """Each row's prediction by a model of the other folds alone."""

        def predicted(fold: Fold) -> Floats:
            return self.alone(fold.train).means(self.inputs.values[fold.test], self.fields[fold.test])[:, 0]

        folds, found = self.folds(OWN_FOLDS), np.empty(len(self.observed))
        found[np.concatenate([fold.test for fold in folds])] = np.concatenate(list(streamed(predicted, folds)))
        return found


@dataclass(frozen=True, eq=False)
class _Forecast:
    """What a process expects of the fresh lab values together, or of a sample of them where they are many."""

    process: CampaignProcess
    rows: Ints
    posterior: Posterior
    covariance: Floats

    @classmethod
    def of(cls, process: CampaignProcess, new: _LabValues) -> "_Forecast":
        rows = np.flatnonzero(new.fresh)
        rows = rows[np.linspace(0, len(rows), min(len(rows), MOST_CONDITIONED), endpoint=False, dtype=int)]
        posterior = process.posterior(new.inputs.values[rows], new.fields[rows])
        return cls(process, rows, posterior, process.joint_covariance(posterior))

    def unlikely(self, new: _LabValues, factor: float) -> tuple[Ints, Mask]:
        """The rows whose values look like slips, and which of those are gross."""
        whitening = inverse_factor(self.covariance) * NORMAL_90 / factor
        found, gross = slips.unlikely(
            new.observed[self.rows], self.process.scale, self.posterior.means, whitening @ whitening.T
        )
        return self.rows[found], gross

    def _told(self, new: _LabValues, rows: Ints) -> Ints:
        return np.flatnonzero(np.isin(self.rows, rows) & new.believed[self.rows])

    def conditioned(self, new: _LabValues, rows: Ints) -> CampaignProcess:
        told = self._told(new, rows)
        joint, rows = self.covariance[np.ix_(told, told)], self.rows[told]
        process = self.process.conditioned(self.posterior.take(told), joint, new.fields[rows], new.observed[rows])
        return replace(process, updates=())

    def held_out(self, new: _LabValues) -> Floats:
        """Each fresh row's mean, then its deviation, given the lab values of the other folds."""
        scale, found = self.process.scale, np.full((2, len(new.observed)), np.nan)
        errors = scale.apply(new.observed[self.rows]) - self.posterior.means
        for train, test in new.folds(OWN_FOLDS if len(new.observed) > MOST_CONDITIONED / 5 else MOST_FOLDS):
            told, asked = self._told(new, train), np.flatnonzero(np.isin(self.rows, test))
            whitening = inverse_factor(self.covariance[np.ix_(told, told)])
            explained = self.covariance[np.ix_(asked, told)] @ whitening
            means = scale.invert(self.posterior.means[asked] + explained @ (errors[told] @ whitening))
            variances = self.covariance[asked, asked] - np.vecdot(explained, explained)
            found[:, self.rows[asked]] = means, np.sqrt(variances) * scale.slope(means)
            if len(others := np.setdiff1d(test[new.fresh[test]], self.rows)):
                process = self.conditioned(new, train)
                found[:, others] = np.hstack(process.distribution(new.inputs.values[others], new.fields[others])).T
        return found


def _labels(process: CampaignProcess, fields: pl.DataFrame) -> dict[str, tuple[str, ...]]:
    """What an update is about: its campaigns or, within campaigns that are known, its cultivars."""
    campaigns = process.levels[0]
    is_known = campaigns.including(fields) == campaigns
    names = [level.name for level in process.levels] if is_known else [CAMPAIGN]
    return {name: tuple(labels_of(name, fields).unique().sort()) for name in names}


def _own_share(library: Floats, own: Floats, observed: Floats, groups: int) -> float:
    """The share of the campaign's own model that lowers the held-out error most, less what may be chance."""
    gap, errors = own - library, observed - library
    if groups < FEWEST_TO_BLEND and 2 * np.sum((errors - gap) ** 2) > errors @ errors:
        return 0.0
    spread = float(gap @ gap) + 1e-300
    share = float(gap @ errors) / spread
    variance = float(np.mean((errors - share * gap) ** 2)) / spread
    return float(np.clip(share * share**2 / (share**2 + variance + 1e-300), 0, 1))


def _updated(
    forecast: _Forecast, new: _LabValues, factor: float, stays_wide: bool
) -> tuple[CampaignProcess, Floats, Floats]:
    """The process with these lab values, and each fresh row's held-out mean and deviation."""
    labels, everything = _labels(forecast.process, new.fields), np.arange(len(new.observed))
    kept = tuple(update for update in forecast.process.updates if update.labels != labels)
    measured = len(np.unique(new.groups[new.believed]))
    has_own, tested = measured >= FEWEST_FOR_OWN, new.fresh & new.believed
    means, deviations = forecast.held_out(new)
    own = new.held_out_alone() if has_own else np.zeros(len(everything))
    share = _own_share(means[tested], own[tested], new.observed[tested], measured) if has_own else 0.0
    means += share * (own - means)
    squares = ((means - new.observed) / (deviations * factor / NORMAL_90)) ** 2
    if (tied := tested & new.fields["_seen"].to_numpy()).any():
        # The library knows these samples from other scans, so they cannot show that it does better than it expects.
        squares[tied] = max(squares[tied].mean(), 1)
    groups, ratio = len(np.unique(new.groups[tested])), squares[tested].mean()
    trust = TRUST if ratio < REFUTED**2 else 0
    # The two degrees of freedom that are taken off allow for how unsure this ratio is itself.
    widening = float(np.sqrt((trust + groups * ratio) / max(trust + groups - 2, 1)))
    if stays_wide:
        widening = max([widening, *(one.widening for one in forecast.process.updates if one.labels == labels)])
    update = LocalUpdate(labels, widening, new.alone(everything) if share else None, share)
    return replace(forecast.conditioned(new, everything), updates=(*kept, update)), means, deviations * widening


def _widened(process: CampaignProcess, times: float) -> CampaignProcess:
    """With the intervals of its latest update so many times as wide."""
    *earlier, latest = process.updates
    return replace(process, updates=(*earlier, replace(latest, widening=latest.widening * times)))


def _lab_values(new: Evidence, part: SubsetInputs, standing: Standing) -> tuple[Ints, _LabValues]:
    trait, observed = new.model.traits[part.target], new.observed(part.target)[:, 0]
    known = ~np.isnan(observed[part.rows])
    rows = np.flatnonzero(part.rows)[known]
    names = part.model.inputs(new.model.features(new.values[rows[:1]]), new.fields[rows[:1]]).names if len(rows) else ()
    uncorrected = (observed[rows] - trait.bias) / trait.slope
    inputs, fields = Features(part.inputs[known], names), part.fields.filter(known)
    return rows, _LabValues(
        inputs, fields, uncorrected, new.groups[rows], standing.fresh[rows], ~standing.set_aside[rows]
    )


def _steps(new: Evidence, observed: Floats, predicted: Floats, deviations: Floats) -> dict[str, Margin]:
    """Lab values of several species or cultivars, each held out in turn, test the step to a further one."""
    columns = {"group": new.groups, "fold": new.groups, "observed": observed, "predicted": predicted}
    tested = pl.DataFrame(columns | {"deviation": deviations}).with_row_index("row")
    tested = tested.filter(~np.isnan(predicted + observed))
    subjects = new.fields.select(name for name in ("species", "cultivar") if name in new.fields)
    return field_steps([tested], subjects, pl.Series(~np.isnan(observed)))


def scans_like(new: Evidence, campaign: Evidence) -> Evidence:
    """The scans of the new rows' campaigns and, if they have only one, of their cultivar."""
    scans = campaign.take(campaign_labels(campaign.fields).is_in(campaign_labels(new.fields).implode()).to_numpy())
    if (cultivars := labels_of(CULTIVAR, new.fields)).n_unique() == 1:
        scans = scans.take((labels_of(CULTIVAR, scans.fields) == cultivars[0]).to_numpy())
    return scans


def _scope(new: Evidence, scans: Evidence, unmeasured: tuple[str, ...]) -> Scope:
    scope = new.model.scopes[0].moved(scans.filled, scans.fields, scans.own_grids)
    # A cultivar or species of the campaign that has no lab value is still new.
    return replace(scope, names=names_in(new.fields), updated=True, unmeasured=unmeasured)


def _believed(new: Evidence, target: str, rows: Ints, values: _LabValues, forecast: _Forecast, factor: float) -> Mask:
    """All but the slips. Among few values, a gross one is refused."""
    odd, gross = forecast.unlikely(values, factor)
    if len(np.unique(values.groups[values.fresh])) <= slips.FEW:
        far = slips.of_another_magnitude(new, target, rows[values.fresh])
        # Where most of the values are slips, it is the true ones that the others cannot explain.
        slips.refuse(new, target, far if 2 * len(far) >= values.fresh.sum() else np.union1d(far, rows[odd[gross]]))
    return values.believed & ~np.isin(np.arange(len(rows)), odd)


def _outlook(model: Model, campaign: Evidence, targets: Sequence[str]) -> dict[str, float]:
    """The error that the model's intervals imply for the campaign's samples that have no lab value."""
    scans, errors = replace(campaign, model=model), {}
    for target in targets:
        unmeasured = ~scans.measured(target)
        if unmeasured.any() and np.isfinite(widths := scans.half_widths(target)[unmeasured]).any():
            errors[target] = float(np.sqrt(np.nanmean(widths**2)) / NORMAL_90)
    return errors


def update(new: Evidence, standings: dict[str, Standing], campaign: Evidence) -> Adaptation:
    """Condition these targets on their fresh rows. Values that it knows only inform a model of their own.

    `campaign` has the `scans_like` these rows, measured or not, by which their campaigns will be recognised.
    """
    model, targets = new.model, list(standings)
    calibrations = {subset: dict(by_target) for subset, by_target in model.core.calibrations.items()}
    held_out, deviations, set_aside = ({target: np.full(len(new), np.nan) for target in targets} for _ in range(3))
    traits, scored = dict(model.traits), {target: new.observed(target).copy() for target in targets}
    for part in model.core.parts(model.features(new.values), new.fields):
        if (target := part.target) not in targets:
            continue
        (rows, values), trait = _lab_values(new, part, standings[target]), traits[target]
        if not values.fresh.any() or not isinstance(process := part.model.predictor, CampaignProcess):
            continue
        factor, forecast = trait.factors.get(part.subset, NORMAL_90), _Forecast.of(process, values)
        values = replace(values, believed=_believed(new, target, rows, values, forecast, factor))
        stays_wide = bool(standings[target].may_be_real[rows].any())
        process, means, spread = _updated(forecast, values, factor, stays_wide)
        means = trait.slope * means + trait.bias
        odd = values.fresh & ~values.believed
        scored[target][rows] = slips.set_aside(new.take(rows), target, odd, means)
        set_aside[target][rows[odd]] = new.observed(target)[rows[odd], 0]
        errors = means - scored[target][rows, 0]
        known = ~np.isnan(errors)
        groups = len(np.unique(values.groups[known]))
        if not trait.factors:  # After slope and bias, intervals have one width.
            half = max(half_width(errors[known], groups), trait.half_widths[part.subset])
            trait = replace(trait, half_widths=trait.half_widths | {part.subset: half})
        elif not values.believed[known].all():
            # Values that were not learnt from may be right all the same, and then the intervals must hold their like.
            times = max(half_width((errors / spread)[known], groups) / factor, 1)
            process, spread = _widened(process, times), spread * times
        calibrations[part.subset][target] = replace(part.model, predictor=process)
        traits[target] = trait.including(new.observed(target)[rows[values.believed], 0])
        held_out[target][rows], deviations[target][rows] = means, spread
    steps = {t: _steps(new, scored[t][:, 0], held_out[t], deviations[t]) | model.steps.get(t, {}) for t in targets}
    updated = replace(
        model,
        core=replace(model.core, calibrations=calibrations),
        traits=traits,
        steps=model.steps | steps,
        scopes=(*model.scopes, _scope(new, campaign, tuple(t for t in model.traits if t not in targets))),
    )
    tested = np.any([~np.isnan(values) for values in held_out.values()], axis=0)
    samples, outputs = new.take(tested), {target: values[tested, None] for target, values in held_out.items()}
    references = {target: values[tested] for target, values in scored.items()}
    set_aside = {target: values[tested] for target, values in set_aside.items()}
    return Adaptation("update", updated, samples, outputs, references, _outlook(updated, campaign, targets), set_aside)
