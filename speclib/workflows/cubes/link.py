"""The library's link to an image that stays where it lies, and notices when it has moved or changed."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from speclib.errors import InputError
from speclib.formats.images.cube import Cube
from speclib.formats.images.cube_files import open_cube
from speclib.jsonable import jsonable
from speclib.library.storage.upkeep import sha256_of
from speclib.spectra import Floats


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(jsonable(parts), sort_keys=True).encode()).hexdigest()[:16]


def portable(path: Path, library: Path) -> str:
    """The path from the library's folder if it lies there, so that it moves with it; otherwise the whole path."""
    path, library = path.parent.resolve() / path.name, library.resolve()
    return path.relative_to(library).as_posix() if path.is_relative_to(library) else str(path)


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_mtime_ns} {status.st_ctime_ns}"


@lru_cache(maxsize=1000)
def _checksum(path: Path, stamp: str) -> str:
    return sha256_of(path)


def checksum(path: Path) -> str:
    """The file's SHA-256. A reference that many cubes share is read once."""
    return _checksum(path.resolve(), _stamp(path))


def _layout(cube: Cube) -> str:
    """What the header means, not its bytes: viewers add their statistics to headers."""
    parts = [cube.shape, cube.dtype.str, cube.interleave, cube.bands, cube.ignore, cube.scale, cube.zero]
    if cube.trailing_bytes:  # Otherwise the file's size fixes the header offset.
        parts.append(cube.trailing_bytes)
    return digest(*parts)


@dataclass(frozen=True)
class Link:
    path: str
    size: int
    sha256: str
    """Empty until the file has been read."""
    layout: str
    stamp: str
    """While the file's times are these, it need not be read again to know that it is unchanged."""

    @classmethod
    def unread(cls, cube: Cube, library: Path) -> "Link":
        return cls(portable(cube.path, library), cube.path.stat().st_size, "", _layout(cube), _stamp(cube.path))

    @classmethod
    def to(cls, cube: Cube, library: Path, known: "Link | None" = None) -> "Link":
        link = cls.unread(cube, library)
        if known and (known.path, known.size, known.stamp) == (link.path, link.size, link.stamp):
            return replace(link, sha256=known.sha256)
        return link.with_checksum(library)

    def with_checksum(self, library: Path) -> "Link":
        if self.sha256:
            return self
        sha256 = checksum(path := library / self.path)
        if _stamp(path) != self.stamp:
            raise InputError(f"{path} changed while it was read. Try again once it is fully written.")
        return replace(self, sha256=sha256)

    def fits(self, path: Path) -> bool:
        """Whether a file has this image's bytes."""
        return path.is_file() and path.stat().st_size == self.size and checksum(path) == self.sha256

    def moved_to(self, path: Path, library: Path) -> "Link":
        """The link to a file that `fits`."""
        return replace(self, path=portable(path, library), stamp=_stamp(path))

    @property
    def content(self) -> tuple[str, str]:
        return self.sha256, self.layout

    def open(self, library: Path, wavelengths: Floats | None) -> Cube:
        """The image, if it is still the one that was added."""
        path = library / self.path
        if not path.is_file():
            raise InputError(f"{path} is missing. If it has moved, run: speclib cube relink FOLDER")
        cube = open_cube(path, wavelengths) if path.stat().st_size == self.size else None
        if cube is None or Link.to(cube, library, self).content != self.content:
            raise InputError(
                f"{path} or its header has changed since it was added. "
                "Restore it, or accept it as it is now with: speclib cube add --replace"
            )
        return cube
