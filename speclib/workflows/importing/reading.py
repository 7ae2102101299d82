"""The files of one command, block by block, with every column given its meaning."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from speclib.errors import InputError, unknown_name
from speclib.formats.layouts.layout import NO_SPECTRA
from speclib.formats.tables.camera_bands import HOW_TO_HEAD
from speclib.formats.tables.table_files import open_table, whole
from speclib.library import Library
from speclib.library.intake.merging import SET_UP
from speclib.progress import Progress
from speclib.schemas.traits import VOCABULARY, Trait
from speclib.workflows.importing.fields.manifest import Manifest, find_manifest
from speclib.workflows.importing.fields.naming import Naming
from speclib.workflows.importing.fields.plan import Planner
from speclib.workflows.importing.fields.scan_times import ScanTimes
from speclib.workflows.importing.fields.values import FieldReader
from speclib.workflows.importing.files.blocks import Block
from speclib.workflows.importing.files.paths import Paths, gather
from speclib.workflows.importing.files.sources import BadFiles, once_each, read_files
from speclib.workflows.importing.files.twins import Twins
from speclib.workflows.importing.intake import ParsedBlock
from speclib.workflows.importing.lab.sheets import LabSheets
from speclib.workflows.importing.lab.values import lab_values
from speclib.workflows.importing.options import ImportOptions

_NEEDS = {
    "sheet": "a workbook",
    "axis": "a table of spectra",
    "wavelengths": "a table of spectra",
    "values": "a table of spectra",
    "divide_by": "a table of spectra",
    "quantity": "spectra",
    "by_row": "a table without spectra",
}
"""What an option needs among the files, to have any effect."""


class FileReader:
    """Reads for a `library`, or else for prediction: then lab sheets are passed over, and odd dates stay as typed."""

    def __init__(
        self,
        paths: Paths,
        options: ImportOptions,
        manifest: Path | str | None,
        skip_bad: bool,
        library: Library | None = None,
        wavelength_list: Path | str | None = None,
    ) -> None:
        self.options, self.bad, self.for_library = options, BadFiles(skip_bad), library is not None
        self.files, self.left_out = gather(paths, library.path if library else None)
        self.twins = Twins(self.files, options.quantity or options.values or options.assumed_quantity)
        self.files = {path: found for path, found in self.files.items() if path not in self.twins.left_out}
        self._used: set[str] = set()
        self._sheets_read: list[str] = []
        self._file_notes: dict[tuple[str, str], None] = {}
        listing = self._manifest(manifest)
        # These two may lie among the files, and are no lab sheets.
        for other in (Path(path) for path in (listing.table.path if listing else None, wavelength_list) if path):
            self.files = {
                path: found for path, found in self.files.items() if path.name != other.name or not path.samefile(other)
            }
        known_fields = library.fields() if library and library.exists else []
        self.vocabulary: Mapping[str, Trait] = library.traits() if library else VOCABULARY
        self.naming = Naming(options.pattern, listing, self.files, self.bad)
        self.planner = Planner(options, self.vocabulary, known_fields, len(self.files) > 1)
        self.fields = FieldReader(self.planner.constants, options.date_order, strict=self.for_library)
        self.times = ScanTimes(options.date_order, list(self.files))
        self.sheets = LabSheets()
        self._waiting: dict[Path, Block] = {}

    def _manifest(self, path: Path | str | None) -> Manifest | None:
        listing = None if path else find_manifest(list(self.files), self.options)
        if named := listing.table.path if listing else path:
            file = open_table(Path(named), self.options.sheet, self.options.decimal)
            self._note_sheet(file.sheet)
            return listing or Manifest(whole(file))
        return None

    def _note_sheet(self, name: str | None) -> None:
        if name and name not in self._sheets_read:
            self._sheets_read.append(name)

    def _with_times(self, block: Block) -> Block:
        source, frame = block.source, block.table.frame
        if "scan_time" in source.defaults:
            source.defaults["scan_time"] = self.times.iso(source.defaults["scan_time"], source.path, source.layout)
        if "scan_time" not in frame or not source.has_header_fields:
            return block
        files = frame["source_file"] if source.is_instrument else [source.path] * len(frame)
        pairs = zip(frame["scan_time"], files, strict=True)
        times = [text and self.times.iso(text, file, source.layout) for text, file in pairs]
        frame = frame.with_columns(scan_time=pl.Series(times, dtype=pl.String))
        return replace(block, table=replace(block.table, frame=frame))

    def _parse(self, block: Block) -> Iterator[ParsedBlock]:
        source = block.source
        self._used |= source.takes
        self._note_sheet(source.sheet)
        self._file_notes |= dict.fromkeys((str(source.path), note) for note in source.notes)
        if source.layout == NO_SPECTRA and not self.for_library:
            if not self.files[source.path]:
                raise InputError(f"{source.path} has no spectra: no columns are headed by wavelengths. {HOW_TO_HEAD}")
            self._file_notes[str(source.path), "Not read, since it has no spectra."] = None
        elif source.layout == NO_SPECTRA and self.options.by_row:
            self._waiting[source.path] = block
        elif len((block := self.twins.without_exports(block)).table):
            block = self.naming.apply(self._with_times(block))
            if len(block.table):
                yield self._parsed(block)

    def _parsed(self, block: Block) -> ParsedBlock:
        plan = self.planner.plan(block)
        values = lab_values(block, plan.traits) if self.for_library else {}
        rows = ParsedBlock(block, plan, self.fields.read(block, plan), values)
        if self.for_library:
            self.sheets.admit(rows, block.source.layout == NO_SPECTRA)
        return rows

    def blocks(self, progress: Progress) -> Iterator[ParsedBlock]:
        # Every row is owed a prediction or a reason, but a row without values is no scan to store.
        keep_empty = not self.for_library or self.options.by_row
        yield from read_files(list(self.files), self.options, self._parse, self.bad, progress, keep_empty)
        yield from map(self._parsed, self.sheets.by_row(self._waiting.values()))
        self._refuse_unused()
        if not self.options.ids and "sample_id" not in self.planner.constants:
            self.naming.refuse_heading_as_id()

    def _refuse_unused(self) -> None:
        """What the user states must have had an effect. A mapping also serves files that have not come yet."""
        options = self.options
        self.planner.refuse_unused("In none of the files")
        if (self.naming.pattern or self.naming.manifest) and not self.naming.used:
            raise InputError(
                "--pattern and --manifest go by the names of instrument files, and there are none. "
                'To cut fields from a column, use --field "COLUMN={plant_id}_{replicate}".'
            )
        if options.names_sheet(self._sheets_read):
            self._used.add("sheet")
        elif options.stated("sheet") and self._sheets_read:
            raise unknown_name("sheet", str(options.sheet), set(self._sheets_read))
        for name, needed in _NEEDS.items():
            if options.stated(name) and name not in self._used:
                raise InputError(f"--{name.replace('_', '-')} needs {needed}, and the files have none. Leave it out.")
        if "quantity" not in self._used and options.stated("constants"):
            for name in set(SET_UP) & set(self.planner.constants):
                raise InputError(f"--set {name} describes scans, and the files have none. Use speclib edit.")
        if self.times.against_order and options.stated("date_order") and not self.fields.read_dates:
            raise InputError(f"{self.times.against_order} is not in {options.date_order} order. Check --date-order.")

    def notes(self) -> Iterator[str]:
        yield from self.naming.notes()
        yield from self.twins.notes()
        if self.for_library:
            yield from self.planner.notes()
        if self.left_out:
            kinds = ", ".join(sorted({path.suffix.lower() or path.name for path in self.left_out})[:8])
            yield f"Left out {len(self.left_out):,} files of other kinds ({kinds})."
        if self.options.sheet and self._sheets_read and "sheet" not in self._used:
            yield f'The mapping names the sheet "{self.options.sheet}", and "{self._sheets_read[0]}" was read.'
        yield from once_each((path, f"{path}: {note}") for path, note in self._file_notes)
        yield from self.times.notes()
