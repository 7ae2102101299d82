"""Text files, plain or gzipped, as UTF-8."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from speclib.errors import InputError
from speclib.formats.limits import MAX_FILE_BYTES, MAX_LINE_BYTES, check_limit, check_packing

BLOCK_BYTES = 20 * 2**20
PADDED_BYTES = 2000
ALIKE_LINES = 40
"""So many lines with equally many decimals show that a program writes a fixed number of them."""
_QUOTED = re.compile(rb""""(?<![^\t;,| \r\n]")(?![\t;,|\r\n])(?:[^"]++|"")*+"?""")
_DECIMALS = re.compile(r"[.,]\d*(?:[eE][-+]?\d*)?\s*$")


def encoding_of(data: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    return match.encoding


def read_text(path: Path, data: bytes) -> str:
    """The text of a small file."""
    encoding = "ascii" if data.isascii() else encoding_of(data, path)
    return io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")


def refuse_cut_number(path: Path, lines: Sequence[str]) -> None:
    """Refuse a file that breaks off inside the last number of these, its last lines."""
    decimals = (len(found[0].strip()) if (found := _DECIMALS.search(line[-30:])) else 0 for line in reversed(lines))
    last, usual = next(decimals), next(decimals, 0)
    is_shorter = len(lines) > ALIKE_LINES and last < usual and all(count == usual for count in decimals)
    if is_shorter and path.read_bytes().endswith(re.split(r"[^\d.,eE+-]", lines[-1])[-1].encode() or b"\t"):
        raise InputError(f"{path} breaks off inside its last number. It is cut short: copy it again.")


def _unpacked(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            while data := stream.read(BLOCK_BYTES):
                while data[-1] > 127 and (rest_of_letter := stream.read(2)):
                    data += rest_of_letter
                check_packing(path, file.tell(), stream.tell())
                check_limit(path, stream.tell(), MAX_FILE_BYTES, "bytes")
                yield data
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def _without_padding(data: bytes) -> bytes:
    """ASD's programs copy a comment into a text export with the NUL bytes that pad it."""
    start = data[:PADDED_BYTES]
    if not 0 < start.count(0) < len(start) / 3 or len(re.findall(rb"[\x01-\x08\x0e-\x19]", start)) > 8:
        return data
    return start.replace(b"\0", b" ") + data[PADDED_BYTES:]


def _as_utf8(path: Path) -> Iterator[bytes]:
    decoder = None
    for number, data in enumerate(_unpacked(path)):
        data = data if number else _without_padding(data)
        if decoder is None and not data.isascii():
            decoder = codecs.getincrementaldecoder(encoding_of(data, path))()
        try:
            yield data if decoder is None else decoder.decode(data).removeprefix("\ufeff").encode()
        except UnicodeDecodeError:
            raise InputError(f"{path} mixes text encodings. Save it as CSV UTF-8.") from None


def _outside_quotes(lines: bytes) -> int:
    """The end of the last line that ends outside a quoted cell. An inch mark or a stray quote opens none."""
    end = len(lines)
    for cell in reversed(list(_QUOTED.finditer(lines))):
        if cell.start() < end <= cell.end() and cell.end() - cell.start() <= csv.field_size_limit():
            end = max(lines.rfind(mark, 0, cell.start()) for mark in b"\n\r") + 1
    return end


def line_blocks(path: Path) -> Iterator[bytes]:
    """The file in pieces that end with a line, and never inside a quoted cell."""
    held = b""
    for data in _as_utf8(path):
        if b"\0" in data:
            raise InputError(f"{path} is neither a table nor a known instrument file. Save it as CSV or xlsx.")
        end = (data.rfind(b"\n") + 1) or (data.rfind(b"\r") + 1)
        if len(data) < BLOCK_BYTES // 4:
            held += data
            continue
        if b'"' in data and (held.count(b'"') + data.count(b'"', 0, end)) % 2:
            end = max(_outside_quotes(held + data[:end]) - len(held), 0)
        check_limit(path, len(held) + len(data) - end, MAX_LINE_BYTES, "bytes in a line", "Is it a table?")
        if end:
            yield b"".join([held, memoryview(data)[:end]])
        held = data[end:] if end else held + data
    if held:
        yield held
