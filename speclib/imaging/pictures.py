"""Pictures of a cube: its colours, the regions drawn over them, and a trait map with its legend."""

import io
import math
import textwrap
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from speclib.imaging.canopy import erode
from speclib.imaging.regions import Region
from speclib.imaging.survey import Survey
from speclib.spectra import Floats, Mask

PREVIEW_PIXELS = 10_000_000
OVERLAY_PIXELS = 1_000_000
SHORTEST_SIDE = 400
MOST_NAMES = 200
OUTLINE, MASKED = (255, 0, 255), (255, 140, 0)
OVERLAY_KEY = (
    "Bright, outlined in magenta: the pixels that were used. Dimmed: left out. Orange: unusable, as where saturated. "
    "A red box is the white panel."
)
VIRIDIS = np.frombuffer(bytes.fromhex("440154 46327e 365c8d 277f8e 1fa187 4ac16d a0da39 fde725"), "u1").reshape(-1, 3)


def step_for(shape: Sequence[int], pixels: int) -> int:
    """Every how many lines and samples to take, to show an image in at most about so many pixels."""
    return math.ceil(math.sqrt(shape[0] * shape[1] / pixels))


def _png(picture: Image.Image, caption: str = "") -> bytes:
    file, texts = io.BytesIO(), PngInfo()
    if caption:
        texts.add_itxt("Description", caption)
    picture.save(file, "PNG", compress_type=zlib.Z_RLE, pnginfo=texts)
    return file.getvalue()


def _colours(survey: Survey, step: int) -> np.ndarray:
    """Red, green and blue under one stretch, which keeps their balance, at every `step`-th pixel of the survey."""
    prefix = "false " if "false red" in survey.images else ""
    channels = [survey.images[prefix + name][::step, ::step] for name in ("red", "green", "blue")]
    sparse = step_for(channels[0].shape, 40_000)
    sample = np.stack([channel[::sparse, ::sparse] for channel in channels])
    lit = sample[sample > 0]
    # Sky or a white panel must not leave the plants in the dark.
    white = min(np.percentile(lit, 99), 5 * np.median(lit)) if lit.size else 1.0
    rgb = np.empty((*channels[0].shape, 3), np.uint8)
    for number, channel in enumerate(channels):
        shares = channel / np.float32(white)
        rgb[..., number] = np.sqrt(shares.clip(0, 1, out=shares), out=shares) * 255
    return rgb


def _backdrop(survey: Survey) -> tuple[np.ndarray, int]:
    """The colours at the size of an overlay, and every how many of the cube's pixels they are."""
    step = math.ceil(step_for(survey.usable.shape, OVERLAY_PIXELS) / survey.step)
    return _colours(survey, step), step * survey.step


def _enlarged(rgb: np.ndarray) -> tuple[Image.Image, int]:
    zoom = max(1, min(math.ceil(SHORTEST_SIDE / min(rgb.shape[:2])), 2000 // max(rgb.shape[:2])))
    return Image.fromarray(rgb).resize((rgb.shape[1] * zoom, rgb.shape[0] * zoom), Image.Resampling.NEAREST), zoom


def preview(survey: Survey) -> bytes:
    """A PNG in natural colours, or in false ones from a camera that lacks them, to draw masks and outlines on."""
    return _png(Image.fromarray(_colours(survey, step_for(survey.usable.shape, PREVIEW_PIXELS) // survey.step)))


def mask_picture(mask: Mask) -> bytes:
    """A black and white PNG at full size, to correct by hand."""
    return _png(Image.fromarray(mask))


def overlay(survey: Survey, mask: Mask, regions: Sequence[Region], panel: Region | None = None) -> bytes:
    """A PNG with the mask outlined in magenta, the rest dimmed, unusable pixels in orange, and the panel in red."""
    rgb, step = _backdrop(survey)
    shown = mask[::step, ::step]
    rgb >>= (~shown).astype(np.uint8)[..., None]
    rgb[shown & ~erode(shown)] = OUTLINE
    rgb[~survey.usable[::step, ::step] & rgb.any(axis=2)] = MASKED
    picture, zoom = _enlarged(rgb)
    pen, scale = ImageDraw.Draw(picture), zoom / step
    if panel is not None:
        rows, columns = panel.window
        pen.rectangle(
            [edge * scale for edge in (columns.start, rows.start, columns.stop, rows.stop)], outline="red", width=2
        )
    named = [region for region in regions if region.name and region.part in ("", "centre")]
    for region in named if len(named) <= MOST_NAMES else ():
        y, x = ((axis.start + axis.stop) / 2 * scale for axis in region.window)
        pen.text((x, y), region.name[:30], fill="white", anchor="mm", font_size=13, stroke_width=1, stroke_fill="black")
    return _png(picture)


def _viridis(shares: Floats) -> np.ndarray:
    stops = np.linspace(0, 1, len(VIRIDIS))
    return np.stack([np.interp(shares, stops, channel) for channel in VIRIDIS.T], axis=-1).astype(np.uint8)


def trait_picture(
    survey: Survey, values: Floats, title: str, classes: Sequence[str] = (), caption: str = "", undecided: bool = False
) -> bytes:
    """A PNG of a map over the scene in grey. Colours span its 2nd to 98th percentile, or its classes, from 0.

    With `undecided`, the last class is none of the scale, and is pale grey.
    """
    rgb, step = _backdrop(survey)
    rgb[:] = rgb[..., 1:2] // 2
    values = values[::step, ::step]
    known = ~np.isnan(values)
    low, high = (
        (0, len(classes) - 1 - undecided) if classes or not known.any() else np.percentile(values[known], [2, 98])
    )

    def colours(numbers: Floats) -> np.ndarray:
        shades = _viridis((numbers - low) / ((high - low) or 1))
        return np.where(undecided & (numbers > high)[..., None], np.uint8(210), shades)

    rgb[known] = colours(values[known])
    scene, _ = _enlarged(rgb)

    # The legend grows with the scene, so that it can be read wherever the whole fits.
    width = max(scene.width, SHORTEST_SIDE)
    unit, lines = width / SHORTEST_SIDE, textwrap.wrap(title, 42)
    font, row, margin = ImageFont.load_default(round(17 * unit)), round(23 * unit), round(10 * unit)
    picture = Image.new("RGB", (width, scene.height + margin + row * (len(lines) + max(2, len(classes)))), "white")
    picture.paste(scene, ((width - scene.width) // 2, 0))
    pen, top = ImageDraw.Draw(picture), scene.height + margin // 2
    for line in lines:
        pen.text((margin, top), line, fill="black", font=font)
        top += row
    for number, name in enumerate(classes):
        y, colour = top + row * number, tuple(colours(np.array(float(number))).tolist())
        pen.rectangle((margin, y, margin + 0.7 * row, y + 0.7 * row), fill=colour)
        pen.text((margin + row, y), name, fill="black", font=font)
    if not classes and known.any():
        bar = np.tile(np.linspace(0, 1, width - 2 * margin), (round(0.8 * row), 1))
        picture.paste(Image.fromarray(_viridis(bar)), (margin, top))
        for x, value, anchor in (
            (margin, low, "la"),
            (width / 2, (low + high) / 2, "ma"),
            (width - margin, high, "ra"),
        ):
            pen.text((x, top + row), f"{value:.4g}", fill="black", font=font, anchor=anchor)
    return _png(picture, caption)


def caption_of(path: Path) -> str:
    """What a trait map's PNG says of itself. Empty for other pictures."""
    with Image.open(path) as picture:
        return str(picture.info.get("Description", ""))
