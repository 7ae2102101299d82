"""The one nested runner: every arm is selected, tuned and fitted inside every outer fold."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from speclib import selection
from speclib.experiments.arms import BASELINE, Arm
from speclib.experiments.design import Design, classes_of, response_of
from speclib.experiments.outcome import ArmFold, Outcome
from speclib.features import Features
from speclib.fitted.covariates import Covariates
from speclib.library.loading.study_data import StudyData
from speclib.models.base import Candidate, TunedModel
from speclib.models.pipeline import FittedPipeline, FrontEnd
from speclib.models.tuning.search import SearchedModel
from speclib.parallel import Map, Workers
from speclib.preprocessing.chain import Pretreatment, learns
from speclib.progress import Progress, silent, titled
from speclib.spectra import Floats, Ints, Mask
from speclib.validation.folds import Fold, Split
from speclib.validation.metrics import tuning_losses


class Response(NamedTuple):
    """What a model predicts: one target of a subset, or all of them for a joint model."""

    design: int
    targets: tuple[str, ...]
    masks_gaps: bool


@dataclass(frozen=True, eq=False)
class Task:
    response: Response
    arm: Arm
    folds: tuple[int, ...]
    """One split, or all the outer ones for a model that shares work between them."""
    keep: bool = False
    selector: Any = None
    members: tuple[Any, ...] = ()
    inner: int | None = None
    """The inner fold that takes the outer one's place, to score a selector on rows that it has not seen."""
    settings: Candidate | None = None
    """For an inner fold: what the outer fold's search chose, which is then not searched again."""
    competes: bool = True
    """Its inner loss is read, by the choice among arms or by an analysis. Else a model need not work it out."""

    @property
    def selection(self) -> tuple[Any, ...]:
        """Tasks that agree in this share a fitted selector."""
        return self.response, self.arm.select, self.arm.selector_chain, self.folds, self.inner

    @property
    def front(self) -> tuple[Any, ...]:
        """Tasks that agree in this give their models the same features and folds."""
        return *self.selection, self.arm.chain


@dataclass(eq=False)
class FoldData:
    """The rows, folds and treated features that tasks read.

    A worker keeps its last few treated copies, since tasks come in order of chain.
    """

    designs: Sequence[Design]
    treated: dict[tuple[int, str], tuple[Pretreatment, Features]] = field(default_factory=dict)

    def usable(self, response: Response) -> Mask:
        return self.designs[response.design].usable(response.targets, response.masks_gaps)

    def split(self, response: Response, number: int, inner: int | None = None) -> Split:
        """An outer fold with its inner folds, or one of those inner folds with folds of its own."""
        design = self.designs[response.design]
        split = design.split(number, response.targets, self.usable(response))
        if inner is None:
            return split
        fold = split.inner[inner]
        return Split(fold, design.inner_folds(fold.train, response.targets, (design.study.seed, number + 1, inner)))

    def values(self, response: Response) -> Any:
        columns = [self.designs[response.design].data.targets[target] for target in response.targets]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def treat(self, design: int, chain: str, split: Split) -> tuple[Pretreatment, Features]:
        """The chain, fitted on the split's training rows, and all rows treated by it."""
        if cached := self.treated.get((design, chain)):
            return cached
        features, fixed = self.designs[design].data.features, not learns(chain)
        pretreatment = Pretreatment(chain).fit(features.rows(slice(1) if fixed else split.outer.train))
        result = pretreatment, pretreatment.transform(features)
        if fixed:
            for key in list(self.treated)[:-2]:
                self.treated.pop(key, None)
            self.treated[design, chain] = result
        return result


def _select(source: FoldData, task: Task) -> Any:
    from speclib.experiments.shared_bands import fit_shared

    design, split = source.designs[task.response.design], source.split(task.response, task.folds[0], task.inner)
    selector, chain = task.arm.make_selector(design.study), task.arm.selector_chain
    if isinstance(selector, selection.AutoSelector):
        inner = None if task.inner is None else split.outer

        def treat(subset: Design) -> Features:
            return source.treat(source.designs.index(subset), chain, split)[1]

        return fit_shared(selector, source.designs, design, task.folds[0], inner, treat)
    treated = source.treat(task.response.design, chain, split)[1]
    rows = split.outer.train[source.usable(task.response._replace(masks_gaps=False))[split.outer.train]]
    data, y = design.data, source.values(task.response)[rows]
    labels = data.is_label(task.response.targets[0])
    return selector.fit(treated.rows(rows), y, data.groups[rows], data.samples[rows], labels)


def _fields(model: TunedModel, data: StudyData, rows: Ints) -> dict[str, Any]:
    """The keyword that hands these rows' fields to a model that reads them."""
    return {"fields": data.samples[rows]} if model.uses_fields else {}


def _fit(source: FoldData, task: Task) -> list[list[ArmFold]]:
    """For each of the task's folds, a result for each of its targets."""
    design = source.designs[task.response.design]
    data, study, targets = design.data, design.study, task.response.targets
    splits = [source.split(task.response, number, task.inner) for number in task.folds]
    pretreatment, treated = source.treat(task.response.design, task.arm.chain, splits[0])
    classes = classes_of(data, targets[0])
    y = source.values(task.response)
    if len(splits) > 1:
        model = task.arm.make_model(study, bool(classes))
        return [
            [ArmFold(tuned.predictions[:, [k]], float(tuned.losses[k]), tuned.settings) for k in range(len(targets))]
            for tuned in model.nested(treated, np.nan_to_num(y), data.groups, splits)
        ]
    train, test = splits[0].outer
    front = FrontEnd(pretreatment, task.selector, None)
    if study.covariates and task.arm != BASELINE:
        beside = front.finish(treated.rows(train), None)
        front = replace(front, covariates=Covariates.fit(data.samples[train], study.covariates, beside))
    features = front.finish(treated, data.samples)
    model = task.arm.make_model(study, bool(classes), cv=splits[0].inner_positions())
    if task.settings and isinstance(model, SearchedModel):
        model = clone(model).set_params(grid=task.settings, n_candidates=None, cv=2)
    stacked = {"fitted_members": task.members} if task.members else {}
    model.fit(features.rows(train), y[train], data.groups[train], **_fields(model, data, train), **stacked)
    placements: list[Floats] = [np.eye(len(targets))[:, [k]] for k in range(len(targets))]
    if classes:
        placements = [(model.classes_[:, None] == np.array(classes, object)).astype(float)]
    outputs, deviations = np.empty((0, len(placements[0]))), None
    if len(test) and hasattr(model, "distribution"):
        outputs, deviations = model.distribution(features.rows(test), fields=data.samples[test])
    elif len(test):
        outputs = model.outputs(features.rows(test), **_fields(model, data, test))
    return [
        [
            ArmFold(
                outputs @ placement,
                float(model.cv_losses_[model.best_index_, k]) if task.competes else np.nan,
                model.best_params_,
                task.selector,
                FittedPipeline(front, model, placement) if task.keep else None,
                None if deviations is None else deviations @ placement,
            )
            for k, placement in enumerate(placements)
        ]
    ]


def _have_rivals(arms: Sequence[Arm]) -> bool:
    return sum(arm != BASELINE for arm in arms) > 1


def _tasks(designs: Sequence[Design], arms: Sequence[Arm], final: bool, keep: bool) -> list[Task]:
    tasks: list[Task] = []
    keep = keep or any(arm.stacks for arm in arms)
    for number, design in enumerate(designs):
        data, study, outer = design.data, design.study, tuple(range(len(design.folds)))
        for arm in sorted(arms, key=lambda arm: arm.chain):
            fixed = not (arm.select or learns(arm.chain)) and (arm == BASELINE or not (keep or study.covariates))
            for targets in [tuple(data.targets)] if arm.joint else [(target,) for target in data.targets]:
                model = arm.make_model(study, data.is_label(targets[0]))
                response = Response(number, targets, model.masks_gaps and len(targets) > 1)
                plain = not (model.uses_fields or hasattr(model, "distribution") or data.is_label(targets[0]))
                batches = [outer] if fixed and plain and model.shares_folds else [(fold,) for fold in outer]
                wanted = final and arm != BASELINE
                if wanted and design.final not in outer:
                    batches.insert(0, (design.final,))  # The longest goes first, so that no core waits for it.
                for folds in batches:
                    kept = keep or (wanted and folds == (design.final,))
                    tasks.append(Task(response, arm, folds, kept, competes=_have_rivals(arms) or bool(study.analyses)))
    return tasks


def _run(tasks: Sequence[Task], run: Map, progress: Progress) -> list[list[list[ArmFold]]]:
    """The result of each task: selectors are fitted first, then models, then the stacks of those models."""

    def stage(title: str, function: Callable[[FoldData, Task], Any], todo: Sequence[Task]) -> list[Any]:
        results: list[Any] = []
        if todo:
            progress(title, 0, len(todo))
        for result in run(function, todo):
            results.append(result)
            progress(title, len(results), len(todo))
        return results

    selecting = {task.selection: task for task in tasks if task.arm.select}
    selectors = dict(zip(selecting, stage("Selecting bands", _select, list(selecting.values())), strict=True))
    members: dict[tuple[Any, ...], list[Any]] = defaultdict(list)
    done: dict[Task, list[list[ArmFold]]] = {}
    for title, stacks in (("Fitting models", False), ("Stacking", True)):
        todo = [task for task in tasks if task.arm.stacks == stacks]
        ready = [replace(t, selector=selectors.get(t.selection), members=tuple(members[t.front])) for t in todo]
        for task, results in zip(todo, stage(title, _fit, ready), strict=True):
            done[task] = results
            if task.arm != BASELINE and (calibration := results[0][0].calibration):
                members[task.front].append(calibration.model)
    return [done[task] for task in tasks]


def _inner_loss(data: StudyData, target: str, folds: list[Fold], predictions: list[Floats | None]) -> float:
    """The loss that models are tuned by. A fold too small to be fitted is predicted by its training mean."""
    observed, known = response_of(data, target), data.known(target)
    losses = []
    for fold, predicted in zip(folds, predictions, strict=True):
        if predicted is None:
            predicted = np.tile(observed[fold.only(known).train].mean(axis=0), (len(fold.test), 1))
        losses.append(tuning_losses(observed[fold.test], predicted)[known[fold.test]])
    return float(np.concatenate(losses).mean())


def _score_selectors(source: FoldData, done: dict[Task, list[list[ArmFold]]], run: Map, progress: Progress) -> None:
    """Replace the loss of each arm whose selector saw the target by one from selecting anew in each inner fold.

    Its model's own inner loss is taken on rows that chose the bands, so it would win against any honest rival.
    """
    stacked = any(task.arm.stacks for task in done)
    inner: dict[Task, list[tuple[Fold, Task | None]]] = {}
    for task, results in done.items():
        design = source.designs[task.response.design]
        if task.arm.select and not isinstance(task.arm.make_selector(design.study), selection.FixedBands):
            complete = source.usable(task.response._replace(masks_gaps=False))
            # A stack learns from all of its members' candidates.
            refit = replace(task, keep=stacked, competes=False, settings=None if stacked else results[0][0].settings)
            inner[task] = [
                (
                    fold,
                    replace(refit, inner=k)
                    if design.can_learn(task.response.targets, fold.only(complete).train)
                    else None,
                )
                for k, fold in enumerate(source.split(task.response, task.folds[0]).inner_once())
            ]
    refits = [refit for folds in inner.values() for _, refit in folds if refit]
    fitted = dict(zip(refits, _run(refits, run, titled(progress, "in the inner folds")), strict=True))
    for task, folds in inner.items():
        data, by_target = source.designs[task.response.design].data, done[task][0]
        for k, target in enumerate(task.response.targets):
            predictions = [fitted[refit][0][k].predictions if refit else None for _, refit in folds]
            loss = _inner_loss(data, target, [fold for fold, _ in folds], predictions)
            by_target[k] = replace(by_target[k], loss=loss)


def evaluate(
    designs: Sequence[Design],
    arms: Sequence[Arm],
    workers: Workers | None = None,
    progress: Progress = silent,
    final: bool = True,
    keep: bool = False,
) -> list[Outcome]:
    """Every arm's out-of-fold predictions for each subset and target.

    With `final`, its fit on all the rows too. With `keep`, each fold's fitted model.
    """
    source, tasks = FoldData(designs), _tasks(designs, arms, final, keep)
    with (workers or Workers()).holding(source) as run:
        done = dict(zip(tasks, _run(tasks, run, progress), strict=True))
        if _have_rivals(arms):
            _score_selectors(source, done, run, progress)
    return _outcomes(designs, arms, done)


def _outcomes(designs: Sequence[Design], arms: Sequence[Arm], done: dict[Task, list[list[ArmFold]]]) -> list[Outcome]:
    fits: dict[tuple[int, str], dict[Arm, dict[int, ArmFold]]] = {
        (number, target): {arm: {} for arm in arms}
        for number, design in enumerate(designs)
        for target in design.data.targets
    }
    for task, results in done.items():
        for fold, by_target in zip(task.folds, results, strict=True):
            for target, result in zip(task.response.targets, by_target, strict=True):
                if result.calibration:
                    result.calibration.model.slim()
                fits[task.response.design, target][task.arm][fold] = result
    return [Outcome(designs[number], target, by_arm) for (number, target), by_arm in fits.items()]
