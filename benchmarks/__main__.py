"""Run benchmarks, and print their rows of docs/benchmarks.md."""

import pkgutil
import re
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import benchmarks

TIMED = (
    "app",  # First: Streamlit collects garbage after each page, which is slow once other benchmarks fill the heap.
    "commands",
    "importing",
    "layouts",
    "pls",
    "cubes",
    "series_extract",
    "attention_cnn",
    "recipes",
    "campaign_size",
    "size",
)
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def update(row):
    """Replace the page's first row of the same name, if it has one."""
    line = re.compile(rf"^\| {re.escape(row.name)} \|.*$", re.MULTILINE)
    PAGE.write_text(line.sub(lambda _: str(row), PAGE.read_text(encoding="utf-8"), count=1), encoding="utf-8")


parser = ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", help='modules of benchmarks/, or "timed" for all that need a quiet machine')
parser.add_argument("--update", action="store_true", help="also write the rows into the page")
options = parser.parse_args()
every = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name != "__main__"]
missed, heading = [], None
for name in TIMED if options.names == ["timed"] else options.names or every:
    for row in getattr(import_module(f"benchmarks.{name}"), "measure", tuple)():
        if heading != row.heading:
            heading = row.heading
            print(f"\n| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
        print(row, flush=True)
        if options.update:
            update(row)
        if row.missed:
            missed.append(row.name)
if missed:
    print("\nShort of the target in its script:", *missed, sep="\n- ")
