import json
import subprocess
import sys
import tomllib
from pathlib import Path

import speclib
from speclib.experiments.study import Study, read_study, recipes

ROOT = Path(__file__).parents[1]


def test_every_package_goes_into_the_wheel():
    found = {
        ".".join(path.parent.relative_to(ROOT).parts)
        for folder in ("speclib", "app", "schemas")
        for path in (ROOT / folder).rglob("*.py")
    }
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {name if name.startswith("speclib") else f"speclib.{name}" for name in found} == set(listed)


def test_the_command_names_its_release(cli):
    release = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert cli("--version").stdout == f"speclib {release}\n"


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "speclib", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "transfer" in done.stdout
    assert not imported & {"mlflow", "sklearn", "numpy", "polars", "streamlit"}


def test_every_public_name_exists():
    assert all(getattr(speclib, name) for name in speclib.__all__)
    assert speclib.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_a_bare_import_loads_nothing_heavy_and_reaches_the_packages():
    code = (
        "import sys, speclib; assert not {'numpy', 'polars'} & set(sys.modules);"
        "assert {'models', 'selection', 'run', '__version__'} <= set(dir(speclib)); speclib.preprocessing.SNV"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_study_schema_is_current_and_every_recipe_is_valid():
    assert json.loads((ROOT / "schemas/study.schema.json").read_text()) == Study.model_json_schema()
    assert [read_study(name).name for name in recipes()] == list(recipes())
