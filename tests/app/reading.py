"""A page under AppTest, as its reader sees it."""

import re

import speclib
from speclib.workflows.browse.results.wording import run_label


def unescaped(markdown):
    return re.sub(r"\\(.)|\u2060", r"\1", markdown).replace("\u00a0", " ")


def said(app):
    kinds = (app.text, app.markdown, app.caption, app.success, app.info, app.warning, app.error, app.code)
    return unescaped("\n".join(element.value for kind in kinds for element in kind))


def charts(app):
    return len(app.get("vega_lite_chart"))


def widget(widgets, label):
    return next(each for each in widgets if unescaped(each.label).startswith(label))


def press(app, label):
    widget(app.button, label).click().run()
    assert not app.exception, app.exception[0].message + "\n".join(app.exception[0].stack_trace)
    return app


def labels(library):
    return {run.entry.name: run_label(run) for run in speclib.list_runs(library)}
