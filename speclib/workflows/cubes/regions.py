"""The user's choice of regions, and the pixels that it gives on one cube."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from speclib.errors import InputError, unknown_name
from speclib.extras import require_extra
from speclib.formats.images.cube import Cube
from speclib.formats.images.cube_files import read_labels
from speclib.formats.images.labelme import read_labelme
from speclib.imaging.calibration import CubeCalibration
from speclib.imaging.canopy import MIN_PIXELS, canopy_mask
from speclib.imaging.pictures import OVERLAY_PIXELS, step_for
from speclib.imaging.regions import Region, labelled_regions, rectangle
from speclib.imaging.survey import Survey, survey_cube
from speclib.parallel import Workers
from speclib.workflows.cubes.fields import as_table, tidy_fields
from speclib.workflows.cubes.link import checksum, digest
from speclib.workflows.cubes.record import CubeRecord
from speclib.workflows.cubes.sources import beside

MAX_CANOPY_PIXELS = 100_000_000
PLOT_IDS = ("sample_id", "plot_id", "plotid", "plot", "id", "name")


@dataclass(frozen=True)
class Regions:
    """Which pixels of a cube to take: by default the automatic canopy mask.

    Parameters
    ----------
    mask : path, optional
        A mask, label image or LabelMe file. `{folder}` and `{name}` stand for each cube's.
    rectangles : list of str, optional
        Each `X,Y,WIDTH,HEIGHT` or `NAME=X,Y,WIDTH,HEIGHT`, in pixels from the top left.
    plots : path, optional
        Plot polygons, for a georeferenced cube.
    plot_id : str, optional
        The column that names the plots.
    windows : bool, default False
        Five windows of 20 x 20 pixels a plot, not all of it.
    vegetation_only : bool, default False
        Keep only the canopy within each region.
    min_pixels : int, default 500
        The canopy mask drops smaller patches.

    Examples
    --------
    >>> speclib.Regions(rectangles=["left=0,0,120,160", "right=120,0,120,160"], vegetation_only=True).source
    'rectangles left right'
    """

    mask: Path | str | None = None
    rectangles: Sequence[str] = ()
    plots: Path | str | None = None
    plot_id: str | None = None
    windows: bool = False
    vegetation_only: bool = False
    min_pixels: int = MIN_PIXELS

    def __post_init__(self) -> None:
        listed = [self.rectangles] if isinstance(self.rectangles, str) else self.rectangles
        object.__setattr__(self, "rectangles", tuple(map(str, listed or ())))
        if sum(map(bool, (self.mask, self.rectangles, self.plots))) > 1:
            raise InputError("Give one of --mask, --rectangle and --plots at a time.")
        if (self.windows or self.plot_id) and not self.plots:
            raise InputError("--windows and --id are for plot polygons: give --plots too.")
        if self.min_pixels != MIN_PIXELS and not (self.automatic or self.vegetation_only):
            raise InputError("--min-pixels is for the canopy mask. Add --vegetation-only, or leave it out.")

    def or_else(self, other: "Regions | None") -> "Regions":
        """These choices, or the other's if none was made here."""
        if other and self != Regions():
            raise InputError("Give either regions= or the keywords that it holds, not both.")
        return other or self

    @property
    def automatic(self) -> bool:
        return not (self.mask or self.rectangles or self.plots)

    @property
    def source(self) -> str:
        """Extracting again from one source replaces its earlier spectra."""
        if self.rectangles:
            return "rectangles " + " ".join(self._named_rectangles())
        return "canopy" if self.automatic else Path(str(self.mask or self.plots)).name

    @property
    def scale(self) -> str | None:
        if self.mask:
            return "leaf" if self._is_labelme else None
        return None if self.rectangles else "canopy"

    @property
    def _is_labelme(self) -> bool:
        return str(self.mask).lower().endswith(".json")

    def nothing_found(self) -> tuple[str, str]:
        """The status and cause to report where no region has a pixel."""
        if self.automatic or self.vegetation_only:
            return "no vegetation", f"No vegetation was found in a patch of {self.min_pixels} pixels or more."
        return "empty", "The regions hold no usable pixel."

    def for_cube(self, record: CubeRecord, library: Path) -> "Regions":
        """With the file that this cube's regions lie in."""
        if self.automatic and record.mask:
            return replace(self, mask=library / record.mask)
        scene = library / record.links["scene"].path
        return replace(
            self, mask=self.mask and beside(self.mask, scene), plots=self.plots and beside(self.plots, scene)
        )

    def key(self) -> str:
        """Digest of the choice, with the content of its files."""
        files = []
        if path := self.mask or self.plots:
            path = Path(path)
            if not path.is_file():
                raise InputError(f"{path} is not a file. Check the path of the regions.")
            companions = {".shp": (".dbf", ".prj"), ".hdr": ("", ".raw", ".img", ".dat")}.get(path.suffix.lower(), ())
            files = [checksum(file) for file in (path, *map(path.with_suffix, companions)) if file.is_file()]
        return digest(files, self.source, vars(self) | {"mask": None, "plots": None})

    def _named_rectangles(self) -> Mapping[str, str]:
        named: dict[str, str] = {}
        for number, text in enumerate(self.rectangles, 1):
            name, _, box = text.rpartition("=")
            name = name.strip() or (str(number) if len(self.rectangles) > 1 else "")
            if named.setdefault(name, box) != box:
                raise InputError(f'Two rectangles are named "{name}". Give each its own name.')
        return named

    def _plots(self, cube: Cube) -> list[Region]:
        require_extra("geo", "--plots")
        from speclib.formats.images.vectors import read_polygons
        from speclib.imaging.plots import plot_regions

        if not cube.georeferenced:
            raise InputError(f"{cube.path} is not georeferenced, so plots cannot be placed on it. Use --mask.")
        crs, transform = cube.georeference()
        polygons = read_polygons(str(self.plots))
        columns = {name.lower(): name for name in polygons.properties.columns}
        wanted = [self.plot_id.lower()] if self.plot_id else PLOT_IDS
        column = next((columns[name] for name in wanted if name in columns), None)
        if column is None:
            problem = unknown_name("column", self.plot_id or "plot_id", columns.values())
            raise InputError(f"{self.plots}: {problem} Name the column of plot ids with --id.")
        if polygons.properties[column].has_nulls():
            raise InputError(f'{self.plots}: some plots have no "{column}". Give each plot an id.')
        placed = polygons.to_crs(crs.to_wkt()) if crs else polygons
        regions = []
        others = tidy_fields(as_table(polygons.properties, str(self.plots)), "plot", leave_out=[column])
        for name, polygon, fields in zip(polygons.properties[column], placed.geometries, others, strict=True):
            parts = plot_regions(name, polygon, transform, cube.shape[:2], self.windows)
            regions += [replace(part, fields=fields) for part in parts if part.n_pixels]
        if not regions:
            raise InputError(f"No plot of {self.plots} lies on {cube.path}. Check the coordinate systems of both.")
        return regions

    def _drawn(self, cube: Cube) -> list[Region]:
        shape = cube.shape[:2]
        if self.plots:
            return self._plots(cube)
        if self.rectangles:
            return [rectangle(box, shape, name) for name, box in self._named_rectangles().items()]
        path = Path(str(self.mask))
        if self._is_labelme:
            regions = [Region.of(name, mask) for name, mask in read_labelme(path, shape)]
        else:
            regions = labelled_regions(read_labels(path, shape))
        if not any(region.n_pixels for region in regions):
            raise InputError(f"{path} marks no pixel of {cube.path}. Check the file.")
        return regions

    def survey_step(self, shape: Sequence[int]) -> int:
        """The canopy mask needs every pixel, and an overlay far fewer."""
        has_canopy = (self.automatic or self.vegetation_only) and shape[0] * shape[1] <= MAX_CANOPY_PIXELS
        return 1 if has_canopy else step_for(shape, OVERLAY_PIXELS)

    def find(
        self, calibration: CubeCalibration, workers: Workers, survey: Survey | None = None
    ) -> tuple[Survey, list[Region]]:
        """The cube's survey and its regions, without saturated and dead pixels. A region may be left empty.

        A survey that is given must be at least as fine as `survey_step`.
        """
        cube = calibration.cube
        drawn = [] if self.automatic else self._drawn(cube)
        if drawn and not self.vegetation_only:
            survey = survey or survey_cube(calibration, self.survey_step(cube.shape), workers)
            return survey, [region.within(survey.usable) for region in drawn]
        if calibration.quantity != "reflectance":
            raise InputError(
                f"{cube.path} holds {calibration.quantity}, and the canopy mask needs reflectance. "
                "Add it again with --white or --panel, or give --mask, --rectangle or --plots."
            )
        if cube.shape[0] * cube.shape[1] > MAX_CANOPY_PIXELS:
            raise InputError(
                f"{cube.path}: the canopy mask takes up to {MAX_CANOPY_PIXELS:,} pixels. Cut it into tiles."
            )
        survey = survey or survey_cube(calibration, 1, workers)
        canopy = canopy_mask(survey.images, survey.usable, self.min_pixels)
        return survey, [region.within(canopy) for region in drawn] or [Region.of("", canopy)]
