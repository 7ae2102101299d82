"""`speclib predict`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from speclib.cli import reading
from speclib.cli.common import JsonOption, LibraryOption, WhereOption, pairs, print_json, print_table, progress_bar, say
from speclib.shell import command_line

commands = typer.Typer()
ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="NAME, NAME@alias or NAME/version.")]
ROWS_SHOWN = 20


@commands.command()
def predict(
    model: ModelArgument,
    paths: Annotated[list[Path] | None, typer.Argument(help="Files or folders, read as import reads them.")] = None,
    out: Annotated[Path | None, typer.Option(help="A .csv, .xlsx or .parquet file for the predictions.")] = None,
    where: WhereOption = None,
    ids: reading.Ids = None,
    fields: reading.Fields = None,
    constants: reading.Constants = None,
    quantity: reading.Quantity = None,
    divide_by: reading.DivideBy = None,
    axis: reading.Axis = None,
    wavelengths: reading.Wavelengths = None,
    values: reading.Values = None,
    pattern: reading.NamePattern = None,
    manifest: reading.ManifestFile = None,
    date_order: reading.DateOrder = None,
    decimal: reading.DecimalMark = None,
    sheet: reading.SheetName = None,
    mapping: reading.MappingFile = None,
    skip_bad: reading.SkipBad = False,
    offset: Annotated[float | None, typer.Option(help="For series tables, as in series import.")] = None,
    season_start: Annotated[str | None, typer.Option(help="For series tables, as in series import.")] = None,
    thresholds: reading.Thresholds = None,
    each_scan: Annotated[bool, typer.Option("--each-scan", help="Do not average a sample's scans.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Predict from files or from the library's scans, with a 90% interval and a status for each sample."""
    from speclib.registry.inference.status import STATUSES
    from speclib.workflows.importing import ReadingNote
    from speclib.workflows.predict import load_model
    from speclib.workflows.predict_files import predict

    loaded = load_model(model, library)
    with progress_bar() as progress, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ReadingNote)
        table = predict(
            loaded,
            paths or (),
            library=library,
            out=out,
            where=where,
            each_scan=each_scan,
            thresholds=thresholds or (),
            ids=ids,
            fields=pairs("--field", fields),
            constants=pairs("--set", constants),
            quantity=quantity,
            divide_by=divide_by,
            axis=axis,
            wavelengths=wavelengths,
            values=values,
            pattern=pattern,
            manifest=manifest,
            date_order=date_order,
            decimal=decimal,
            sheet=sheet,
            mapping=mapping,
            skip_bad=skip_bad,
            offset=offset,
            season_start=season_start,
            progress=progress,
        )
    notes = list(dict.fromkeys(str(warning.message) for warning in caught))
    if paths and not each_scan and table["sample_id"].n_unique() * table["trait"].n_unique() < len(table):
        notes.append(
            "Some ids have several rows, since their scans differ in site, plant, date, instrument or the like, and "
            "were not averaged. --out writes the fields that tell them apart."
        )
    counts = {status: int((table["status"] == status).sum()) for status in STATUSES}
    reasons = table.drop_nulls("reason").group_by("status", "reason").len("n").sort("n", "reason", descending=True)
    classed = (
        table.drop_nulls("class").group_by("trait", "class").len("n").sort("trait", "class") if thresholds else None
    )
    if as_json:
        document = {"model": loaded.name, "n": len(table), "status": counts, "reasons": reasons, "out": out}
        document |= {"notes": notes, "classes": classed} if thresholds else {"notes": notes}
        return print_json(document if out else document | {"predictions": table})
    if not out:
        shown = [*table.columns[:7], "class"] if thresholds else table.columns[:7]
        print_table(table[:ROWS_SHOWN, shown].to_dicts())
        if len(table) > ROWS_SHOWN:
            say(f"... and {len(table) - ROWS_SHOWN:,} more. Write them all with --out FILE.")
    say(*notes)
    told = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    say(f"{loaded.name}: {told}." + (f" Written to {out}." if out else ""))
    say(*(f"  {n:,} {status}: {reason}" for status, reason, n in reasons.head(10).iter_rows()))
    if classed is not None:
        say(*(f"  {n:,} {name} in {trait}" for trait, name, n in classed.iter_rows()))
    if counts["caution"] and loaded.version and not loaded.model.source and loaded.model.series is None:
        scans = command_line(*paths) if paths and len(paths) <= 3 else "FILES" if paths else "--sample ID"
        say(f"To see the nearest training samples: speclib similar {scans} --model {loaded.name}")
    return None
