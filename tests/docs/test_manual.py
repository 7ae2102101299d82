"""The manual's `sh` and `python` blocks run as written, offline. `bash` marks what a test cannot run."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import speclib
from speclib.experiments.run import Plan
from speclib.experiments.study import read_study
from tests.docs import own_files
from tests.docs.manual import FENCE, PAGES, ROOT, blocks, commands, lines, run_line, text_of, words_and_output
from tests.registry.servers import free_port, logged_in, serving

RUN = ("sh", "python", "")
UNSHOWN = """
speclib traits
speclib recipes
speclib runs
speclib run --target nitrogen --where "scale = 'leaf' AND season = '2025'" --model pls --register plain
speclib reproduce plain
speclib models export plain --out plain.zip
speclib cube list
speclib cube relink speclib-demo
speclib models show plain
"""
"""The commands that no page runs."""


def shortened(study):
    """A study with all of its models and analyses, and little of its search. Each recipe's own tests run it whole."""
    plan = study.validation
    short = {"repeats": 1, "inner_repeats": 1, "folds": min(plan.folds, 3), "inner_folds": min(plan.inner_folds, 3)}
    limits = {"attention-cnn": {"epochs": 1}, "ensemble": {"bootstraps": 5}}

    def cut(part):
        options = part.options | limits.get(part.name, {})
        searches = {"grid", "n_candidates"} & options.keys()
        return part.model_copy(update={"options": options | ({"n_candidates": 2} if searches else {})})

    parts = {"models": list(map(cut, study.models)), "select": list(map(cut, study.select[-1:]))}
    return study.model_copy(
        update=parts | {"pretreat": study.pretreat[:2], "validation": plan.model_copy(update=short)}
    )


@pytest.fixture
def follow(demo, offline, tmp_path, monkeypatch):
    """Run a page's blocks in a folder that has the demo, and the files that the page takes for the reader's own."""
    (folder := tmp_path / "reader").mkdir()
    shutil.copytree(demo, folder / "speclib-demo")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SPECLIB_LIBRARY", "")  # A command may set it; this takes it back.

    def run(page, code=None):
        names = own_files.PAGES.get(Path(page).stem, own_files.the_demo)() or {}
        names |= {"speclib": speclib, "library": speclib.Library("library")}
        for language, block in code or blocks(page, *RUN):
            if language == "python":
                exec(compile(block, page, "exec"), names)
                continue
            for line in lines(block):
                if words_and_output(line)[0] != ["speclib", "demo"]:
                    run_line(line, monkeypatch)

    yield run
    shutil.rmtree(folder, ignore_errors=True)  # only to save space; Windows keeps the working folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, *RUN) and page != "docs/tutorial.md"])
def test_a_page_runs_as_written(page, follow, monkeypatch):
    make = Plan.make
    monkeypatch.setattr(Plan, "make", lambda study, *rest: make(shortened(study), *rest))
    follow(page)


def test_the_tutorial_goes_as_it_says(follow, capsys):
    follow("docs/tutorial.md")
    printed = capsys.readouterr().out
    for words in (
        "Syrah_03_3.sed",
        'Looks like "Syrah_07"',
        "nitrogen 8.18",
        "on 60 unseen",
        "by update on 10",
        "champion is leaf-n/2",
    ):
        assert words in printed
    errors = dict(re.findall(r"cultivar (\w+) +20 +([\d.]+)", printed)[::-1])
    assert float(errors["Chardonnay"]) > 1.3 * max(float(errors["Syrah"]), float(errors["Grenache"]))
    first = pl.read_csv("more-vines.csv")
    assert len(first) == 20 and (first["status"] == "ok").sum() >= 17
    new_leaves = "../speclib-demo/simulated-files/simulated-new-leaves.csv"
    assert (speclib.predict("simulated-leaf-n", new_leaves, library="../speclib-demo")["status"] == "ok").mean() > 0.9
    before, after = pl.read_csv("predictions.csv"), pl.read_csv("updated.csv")
    assert len(before) == 60 and set(before.filter(cultivar="Chardonnay")["status"]) == {"caution"}
    assert (before["status"] == "ok").sum() > 30 and after["lower"].count() == 60


def test_every_command_is_run_offline(follow):
    follow("unshown", [("sh", UNSHOWN)])
    code = "".join(block for page in PAGES for _, block in blocks(page, "sh", "")) + UNSHOWN
    assert {words for words in commands() if " ".join(("speclib", *words)) not in code} <= {("app",), ("ui",)}


@pytest.mark.parametrize("command", ["app", "ui"])
def test_a_server_starts_offline(command, demo, offline, tmp_path):
    port, library = free_port(), shutil.copytree(demo, tmp_path / "library", ignore=shutil.ignore_patterns("*.raw"))
    words = [sys.executable, "-m", "speclib", command, "--port", port, "--library", library]
    url, health = f"http://127.0.0.1:{port}", "/_stcore/health" if command == "app" else "/health"
    with serving(words, url + health, env=offline, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        assert b"<html" in logged_in(server.stdout.readline().split()[-1])(url).read()


def test_the_guard_records_and_refuses(offline):
    # Only the event is raised: nothing is looked up.
    with pytest.raises(ConnectionRefusedError):
        sys.audit("socket.getaddrinfo", "host.invalid", 443, 0, 0, 0)
    log = Path(offline["REFUSED_HOSTS"])
    assert "host.invalid" in log.read_text()
    log.write_text("")


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_prose_and_in_blocks_that_cannot_run_parse(page):
    known = commands()
    mentioned = re.findall(r"`(speclib [^`]+)`", FENCE.sub("", text_of(page)).replace("\n", " "))
    mentioned += [line for _, block in blocks(page, "bash") for line in lines(block) if line.startswith("speclib ")]
    for line in mentioned:
        words = [word for word in words_and_output(line)[0][1:] if word not in ("...", "&")]
        name = next((name for name in known if name[: len(words)] == tuple(words[: len(name)])), None)
        assert name or words == ["--help"], line
        if rest := name and words[len(name) :]:
            # Prose may leave out required arguments, so only what is there is read.
            context = known[name].context_class(known[name])
            assert not known[name].make_parser(context).parse_args(rest)[1], line


@pytest.mark.parametrize("page", PAGES)
def test_links_and_study_files_hold(page, tmp_path):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", FENCE.sub("", text_of(page))):
        assert (ROOT / page).parent.joinpath(target).exists(), target
    for _, block in blocks(page, "yaml"):
        if "targets:" in block:
            (study := tmp_path / "study.yaml").write_text(block, encoding="utf-8")
            assert read_study(study).targets
