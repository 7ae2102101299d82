"""The default model against PLS that chooses its components and one of seven pre-treatments, on the same folds."""

import numpy as np
from scipy.stats import gmean

from benchmarks.harness import Row
from benchmarks.tasks import TRIED, UNTRIED, load_grouped
from speclib.models import PLSCV, AutoRegressor
from speclib.parallel import Workers
from speclib.preprocessing import Pretreatment
from speclib.validation.folds import group_folds

HEADING = ("Samples", "RMSE of `auto` over PLS's", "By trait")
CHAINS = ("raw", "snv", "msc", "sg1", "sg2", "snv+sg1", "abs+sg1")


def careful_pls(X, y, groups, new, chains=CHAINS):
    """The predictions for `new` of the pre-treatment and components that do best in an inner loop."""
    rivals = []
    for chain in chains:
        pretreatment = Pretreatment(chain).fit(X)
        model = PLSCV(30).fit(pretreatment.transform(X), y, groups)
        rivals.append((model.cv_losses_[model.best_index_, 0], model.predict(pretreatment.transform(new))))
    return min(rivals, key=lambda rival: rival[0])[1]


def fold_errors(task, fold):
    """The squared errors of `auto`, of PLS and of the training mean."""
    (X, y, groups), (train, test) = task, fold
    ours = AutoRegressor().fit(X.rows(train), y[train], groups[train]).predict(X.rows(test))
    theirs = careful_pls(X.rows(train), y[train], groups[train], X.rows(test))
    return [np.sum((predicted - y[test]) ** 2) for predicted in (ours, theirs, y[train].mean())]


def ratios(tasks):
    """By task, the RMSE of `auto` over that of PLS, and whether either is a tenth better than the mean."""
    found, learnt = {}, {}
    for name, task in tasks.items():
        X, y, groups = load_grouped(*task)
        ours, theirs, mean = np.sqrt(np.sum([*Workers().map(fold_errors, (X, y, groups), group_folds(groups))], axis=0))
        found[name], learnt[name] = ours / theirs, min(ours, theirs) < 0.9 * mean
    return found, learnt


def listed(found, learnt):
    return ", ".join(f"{name} {ratio:.2f}{'' if learnt[name] else '†'}" for name, ratio in found.items())


def measure():
    every = []
    for kind, tasks in UNTRIED.items():
        found, learnt = ratios(tasks)
        every += found.values()
        yield Row(HEADING, kind, [gmean([*found.values()]), listed(found, learnt)])
    better = f"`auto` is better in {np.sum(np.array(every) < 1)}"
    yield Row(HEADING, f"**All {len(every)} of those traits**", [gmean(every), better])
    tried = list(ratios(TRIED)[0].values())
    spread = f"from {min(tried):.2f} to {max(tried):.2f}"
    yield Row(HEADING, f"The {len(tried)} tasks that its design was tried on", [gmean(tried), spread])
