"""Write a report, and its figures with their data."""

import re
from collections.abc import Sequence
from pathlib import Path
from threading import Thread

import polars as pl
import polars.selectors as cs

from speclib.arguments import checked
from speclib.errors import InputError
from speclib.formats.tables.table_writer import replacing, write_table
from speclib.library import Library, check_output
from speclib.parallel import Workers
from speclib.progress import Progress, silent
from speclib.registry import LoggedRun, read_run
from speclib.registry.run_files import start_drawing
from speclib.workflows.report.page import Figure, Page

MOST_COMPARED = 8


def _page(runs: Sequence[LoggedRun], refit: bool, workers: Workers, progress: Progress) -> Page:
    for run in runs:
        run.require_fitted("report")
    # The engine that draws starts on one core while the models and charts are imported on another.
    Thread(target=start_drawing).start()
    from speclib.workflows.report.sections import comparison_page, study_page, transfer_page

    if len(runs) > 1:
        return comparison_page(runs)
    return (
        transfer_page(runs[0]) if runs[0].tag("kind") == "transfer" else study_page(runs[0], refit, workers, progress)
    )


def report_html(*runs: LoggedRun, refit: bool = True) -> str:
    """The page of one run, or of a comparison of several."""
    return _page(runs, refit, Workers(), silent).html()


def _save(library: Library, figures: Sequence[Figure], folder: Path) -> None:
    stems = [re.sub(r"[^\w-]", "-", figure.name) for figure in figures]
    for stem in stems:
        for suffix in ("svg", "pdf", "csv"):
            check_output(library, folder / f"{stem}.{suffix}")
    for stem, figure in zip(stems, figures, strict=True):
        for suffix, content in (("svg", figure.svg), ("pdf", figure.pdf())):
            with replacing(folder / f"{stem}.{suffix}") as partial:
                partial.write_bytes(content)
        flat = figure.data.with_columns(cs.list().cast(pl.List(pl.String)).list.join(" "))
        write_table(flat, folder / f"{stem}.csv")


@checked()
def write_report(
    library: Library | str | Path | None,
    run: str | Sequence[str],
    out: str | Path | None = None,
    *,
    figures: str | Path | None = None,
    refit: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Path:
    """Write a run as one HTML page: the answer, the figures, and the methods in prose.

    Parameters
    ----------
    library : Library or path
        The library that holds the run.
    run : str or list of str
        A run's id or its start, "latest", or a model such as "leaf-n/1". Several runs are compared.
    out : path, optional
        The page to write. Default: report-ID.html here.
    figures : path, optional
        A folder to save each figure in, as SVG and PDF, with its data as CSV.
    refit : bool, default True
        Fit a study's chosen model again, to show which wavelengths matter and whether more samples would help.
    jobs, cluster, progress : optional
        As in `speclib.run`.

    Returns
    -------
    Path
        The page.

    Examples
    --------
    >>> speclib.write_report(library, "leaf-n/1", "leaf-n.html", refit=False).name
    'leaf-n.html'
    """
    library, workers = Library(library), Workers(jobs, cluster)
    found = (read_run(library, name) for name in ([run] if isinstance(run, str) else run))
    runs = list({logged.id: logged for logged in found}.values())
    if not 1 <= len(runs) <= MOST_COMPARED:
        raise InputError(f"A report is of 1 to {MOST_COMPARED} runs, and this names {len(runs)}.")
    path = Path(out or f"report-{'-'.join(logged.id[:8] for logged in runs)}.html")
    check_output(library, path)
    if path.suffix.lower() in (".pdf", ".docx"):
        raise InputError(f"A report is an HTML page, so name it {path.stem}.html. A browser prints it to PDF.")
    if figures is not None and Path(figures).is_file():
        raise InputError(f"--figures names a folder, and {figures} is a file.")
    workers.check()
    page = _page(runs, refit, workers, progress)
    with replacing(path) as partial:
        partial.write_text(page.html(), encoding="utf-8")
        if figures is not None:
            _save(library, page.figures, Path(figures))
    return path
