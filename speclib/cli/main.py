"""The `speclib` command. Each module beside this one that has a `commands` group adds its commands to it."""

import atexit
import gc
import glob
import io
import os
import pkgutil
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

import speclib.cli
from speclib.cli.common import LibraryOption, printable
from speclib.errors import InputError
from speclib.paths import explained

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"speclib {speclib.__version__}")
        raise typer.Exit


@app.callback()
def options(
    library: LibraryOption = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the release.")] = False,
) -> None:
    """A versioned spectral library and model registry for plant science. Start with: speclib demo"""
    if library:
        os.environ["SPECLIB_LIBRARY"] = str(library)


for module in pkgutil.iter_modules(speclib.cli.__path__):
    if module.name != "main" and (commands := getattr(import_module(f"speclib.cli.{module.name}"), "commands", None)):
        app.add_typer(commands)


def with_wildcards_expanded(words: list[str]) -> list[str]:
    """What Windows' shells leave to the program.

    Typer's own expansion would also take `leaves[1].csv` for `leaves1.csv`, and rewrite `%` and `$` in users' text.
    """
    expanded = []
    for word in words:
        if word.startswith(("~/", "~\\")):
            word = f"{Path.home()}{word[1:]}"
        found = glob.glob(word.replace("[", "[[]"), recursive=True) if "*" in word or "?" in word else []  # noqa: PTH207
        expanded += sorted(found) or [word]
    return expanded


def main() -> None:
    # Redirected on Windows, these would have the system's code page, which lacks most of the world's letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Imports make millions of lasting objects, and searching them for cycles took a sixth of a short command.
    gc.set_threshold(1_000_000, 20, 20)
    atexit.register(gc.freeze)
    # Idle BLAS threads would spin for a tenth of a second, on the cores that logging and checksums are using.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # A scheduler's or the app's SIGTERM ends a job as Ctrl-C does: cleanly, with its run marked KILLED.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    words = sys.argv[1:]
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.default_int_handler)
        words = with_wildcards_expanded(words)
    try:
        app(words, prog_name="speclib")
    except (InputError, OSError) as error:
        print(printable(explained(error)), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | FileNotFoundError | PermissionError) else 1)
