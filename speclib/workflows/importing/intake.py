"""From blocks to the library's batches, keeping count of what was understood."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from speclib.errors import InputError
from speclib.formats.instruments.instrument import INSTRUMENT_FIELDS
from speclib.formats.layouts.layout import NO_SPECTRA, SCAN_NAME
from speclib.formats.limits import MAX_IMPORT_ROWS, check_limit
from speclib.formats.tables.table import plain_name
from speclib.library import Batch
from speclib.library.intake.merging import DATE_LABEL, SET_UP
from speclib.library.intake.set_up import FROM_SHEET
from speclib.schemas.tables import SAMPLE_FIELDS, SCAN_FIELDS
from speclib.shell import command_line
from speclib.workflows.importing.columns import LAB_FIELDS
from speclib.workflows.importing.fields.plan import ColumnPlan
from speclib.workflows.importing.files.blocks import Block, is_export
from speclib.workflows.importing.report import FileReport

_OF_THE_SCAN = (
    *SCAN_FIELDS,
    *INSTRUMENT_FIELDS,
    "source_file",
    "quantity_assumed",
    "excluded_because",
    "saturated_because",
)


@dataclass(frozen=True)
class ParsedBlock:
    block: Block
    plan: ColumnPlan
    frame: pl.DataFrame
    """The block's fields."""
    lab_values: Mapping[str, pl.DataFrame]
    """By column, with a row for each row of the block."""

    @property
    def id_origin(self) -> pl.Expr | None:
        """Where ids hold only within a dataset or a file, as row numbers do, what tells those apart."""
        if is_export(self.block.table):
            return pl.lit(self.block.table.frame["dataset"])
        return pl.lit(self.block.source.sha256[:12]) if self.plan.numbered else None


def _lab_values(rows: ParsedBlock, frame: pl.DataFrame, with_empty: bool) -> pl.DataFrame | None:
    if not rows.lab_values:
        return None
    # In a table of scans, a replicate is a further scan and not a further analysis.
    own = ["sample_id" if frame["sample_id"].count() else "pool_id", *LAB_FIELDS, "source_file"]
    own += ["replicate"] if rows.block.source.layout == NO_SPECTRA else []
    about = frame.select(name for name in own if name in frame).rename({"lab_date": "date"}, strict=False)
    values = pl.concat([about.with_columns(column) for column in rows.lab_values.values()], how="diagonal")
    return (values if with_empty else values.drop_nulls("given_value")).unique(maintain_order=True)


def _same_in_each_sample(frame: pl.DataFrame, names: list[str]) -> list[str]:
    """A date's label always counts: another one under the same id is another sample, which the library refuses."""
    if not names or frame["sample_id"].is_unique().all():
        return names
    spellings = frame.group_by("sample_id").agg(pl.col(names).n_unique())
    return [name for name in names if name == DATE_LABEL or (spellings[name] <= 1).all()]


def _is_named_by_file(block: Block) -> bool:
    return SCAN_NAME in block.table.columns and block.table.frame[SCAN_NAME][0] in block.source.path.name


def _set_up(rows: ParsedBlock, frame: pl.DataFrame) -> dict[str, str]:
    """The columns of a lab sheet that say how its samples were scanned, by the name under which samples keep them."""
    cut = [name for pattern in rows.plan.patterns.values() for name in pattern.fields]
    is_sheet = rows.block.source.layout == NO_SPECTRA
    names = [name for name in SET_UP if is_sheet and name in (*rows.plan.fields, *cut) and frame[name].count()]
    for name in names:
        column = rows.plan.fields.get(name, name)
        if not _same_in_each_sample(frame.drop_nulls(name), [name]):
            raise InputError(
                f"{rows.block.source.path} gives a sample more than one {name}, so nothing says which of its scans "
                f"has which. If the column is about the lab, use {command_line('--field', f'{column}=lab_{name}')}."
            )
    return {FROM_SHEET[name]: name for name in names}


class Intake:
    def __init__(self, dataset: str, is_stored: bool = False) -> None:
        self.dataset, self.is_stored = dataset, is_stored
        self.reports: dict[object, FileReport] = {}
        self.notes: dict[str, None] = {}
        self.numbered = False
        self._rows = 0
        self._origins: list[pl.DataFrame] = []
        self._scan_days: list[pl.DataFrame] = []
        self._dated: list[pl.Series] = []

    def _own_rows(self, rows: ParsedBlock) -> ParsedBlock:
        """Of a lab sheet that names datasets, as `pick` writes, the rows of this one. Ids may recur in the others."""
        name = next((name for name, column in rows.plan.others.items() if column.lower() == "dataset"), None)
        if name is None or rows.block.source.layout != NO_SPECTRA:
            return rows
        named = rows.frame[name].cast(pl.String)
        own = (named == self.dataset).fill_null(True)
        if self.dataset not in named:
            return rows
        if others := ", ".join(f'"{other}"' for other in named.filter(~own).unique().sort()):
            path = rows.block.source.path
            self.notes[f"Left out the rows of {others}. Import {path} into each dataset in turn."] = None
        values = {column: frame.filter(own) for column, frame in rows.lab_values.items()}
        return replace(rows, frame=rows.frame.filter(own).drop(name), lab_values=values)

    def batch(self, rows: ParsedBlock) -> Batch:
        rows = self._own_rows(rows)
        block, frame = rows.block, rows.frame
        self._count(rows)
        self._rows += len(frame)
        check_limit(block.source.path, self._rows, MAX_IMPORT_ROWS, "rows in one import", "Import it in parts.")
        self._note_ids(rows)
        # The folder is left out: it says where a disk was mounted, and may name its user.
        frame = frame.with_columns(
            pl.col("^(?:lab_)?date$").str.to_date("%Y-%m-%d"),
            pl.col("^(?:latitude|longitude)$").cast(pl.Float64),
            pl.col("source_file").str.replace(r"^.*[/\\]", ""),
        )
        # Empty cells tell a sheet whose stored values were blanked from a sheet of other samples.
        lab_values = _lab_values(rows, frame, with_empty=self.is_stored)
        traits = [column.trait for column in rows.plan.traits.values()]
        if lab_values is not None:
            frame = frame.drop(LAB_FIELDS, strict=False)
        if not frame["sample_id"].count():
            if unkept := [
                name
                for name in (*rows.plan.fields, *rows.plan.others)
                if name not in ("pool_id", *LAB_FIELDS, "replicate")
            ]:
                self.notes[f"Not kept, since a pool has only lab values: {', '.join(unkept)}."] = None
            return Batch(self.dataset, lab_values=lab_values, traits=traits)
        others = [name for name in frame.columns if name not in (*SAMPLE_FIELDS, *_OF_THE_SCAN)]
        if block.spectra:
            # A column also describes the sample where all its scans agree in it, as a trial's block does.
            alike = _same_in_each_sample(frame, others)
            samples = frame.select("sample_id", *alike).unique(maintain_order=True) if alike else None
            sha256 = block.table.frame["source_sha256"] if block.source.is_instrument else pl.lit(block.source.sha256)
            frame = frame.with_columns(source_sha256=sha256)
            if block.source.part:
                frame = frame.with_columns(source_part=pl.lit(block.source.part))
            if block.assumed:
                frame = frame.with_columns(quantity_assumed=pl.lit("true"))
            return Batch(self.dataset, samples, [(frame, block.spectra)], lab_values, traits=traits)
        alike = _same_in_each_sample(frame, others)
        if unkept := [name for name in others if name not in alike]:
            self.notes[f"Not kept, since they differ between the rows of a sample: {', '.join(unkept)}."] = None
        set_up = _set_up(rows, frame)
        samples = frame.select(*(name for name in SAMPLE_FIELDS if name in frame), *alike, **set_up)
        return Batch(self.dataset, samples, lab_values=lab_values, traits=traits)

    def _note_ids(self, rows: ParsedBlock) -> None:
        block, frame = rows.block, rows.frame
        self.numbered |= rows.plan.numbered
        if (origin := rows.id_origin) is not None:
            self._origins.append(frame.select("sample_id", origin=origin).unique())
        if "date" in frame:
            self._dated.append(frame.drop_nulls("date")["sample_id"])
        if block.source.has_header_fields and "scan_time" in frame:
            day = pl.col("scan_time").str.extract(r"^(\d{4}-\d\d-\d\d)").str.to_date("%Y-%m-%d", strict=False)
            self._scan_days.append(frame.select("sample_id", date=day).drop_nulls())

    def scan_dates(self) -> pl.DataFrame | None:
        """The day of the first scan, for samples that nothing else dates.

        With it, next season's leaf_001 cannot pass for a further scan of this season's.
        """
        if not self._scan_days:
            return None
        dated = pl.concat([pl.Series(dtype=pl.String), *self._dated])
        days = pl.concat(self._scan_days).filter(~pl.col("sample_id").is_in(dated.implode()))
        days = days.group_by("sample_id", maintain_order=True).agg(pl.min("date"), last=pl.max("date"))
        for sample, first, last in days.filter((pl.col("last") - pl.col("date")).dt.total_days() > 30)[:1].rows():
            self.notes[f'Scans from {first} and {last} are one sample, "{sample}". If wrong, undo and use --id.'] = None
        return days.drop("last")

    def _count(self, rows: ParsedBlock) -> None:
        block, new = rows.block, FileReport.of(rows.block, rows.plan)
        kind = (new.format, new.bands, new.first_nm, new.quantity)
        # A file for each scan: there may be thousands, and they are reported together.
        many = block.source.is_instrument or (len(block.table) == 1 and _is_named_by_file(block))
        report = self.reports.setdefault(kind if many else (new.path, kind), new)
        if report is not new and report.path != new.path and report.files == 1:
            report.path = str(Path(report.path).parent)
        report.files = report.files + len(block.table) if many else 1
        report.rows += len(block.table)
        report.scans += len(block.spectra or ())
        for column, values in rows.lab_values.items():
            meant = rows.plan.traits[column]
            none = {"trait": meant.trait.name, "unit": meant.unit, "values": 0, "censored": 0}
            counts = report.traits.setdefault(column, none)
            counts["values"] += values["given_value"].count()
            counts["censored"] += values["censored"].sum()

    def hints(self, vocabulary: Mapping[str, object]) -> Iterator[str]:
        names = {plain_name(name): name for name in vocabulary}
        columns = dict.fromkeys(column for report in self.reports.values() for column in report.other_columns)
        if found := [
            command_line("--trait", f"{name}={names[plain_name(name)]}:UNIT")
            for name in columns
            if plain_name(name) in names
        ]:
            yield f"Kept as plain fields. To make them lab values, import again with {' '.join(found)}"

    def refuse_mixed_up_ids(self) -> None:
        """Lab values need ids to meet their scans, and two samples must not become one because their ids are alike."""
        reports = self.reports.values()
        for sheet in reports if any(report.scans for report in reports) else ():
            if sheet.traits and not (sheet.scans or sheet.ids or "pool_id" in sheet.fields):
                raise InputError(
                    f"{sheet.path} has no column that is known as an id. Name it with --id COLUMN, or use --by-row."
                )
        if self._origins:
            shared = pl.concat(self._origins).unique().filter(pl.col("sample_id").is_duplicated())
            if len(shared):
                raise InputError(
                    f'The id "{shared["sample_id"].min()!s}" comes from several datasets, or is a row number in '
                    "several files. Keep them apart, as with --id dataset --id sample_id, or import each by itself."
                )
