"""The manual's examples run, its rig files load, and its links lead somewhere."""

import re
import tomllib
from pathlib import Path

import pytest
from suite import run_suite

from bench.rig import load_rig

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def pages(wanted=lambda page: True):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if wanted(page)], ids=lambda page: str(page.relative_to(ROOT))
    )


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pages(lambda page: blocks(page, "python"))
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tests = [block for block in blocks(page, "python") if "def test_" in block]
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        if block not in tests:
            exec(compile(block, str(page), "exec"), namespace)
    if tests:
        status, _ = run_suite(tmp_path, source="\n".join(tests))
        assert status == 0


@pages(lambda page: blocks(page, "toml"))
def test_the_rig_files_load(page, tmp_path):
    """A block that extends a packaged rig is a whole rig file; any other is a part of one."""
    for block in blocks(page, "toml"):
        if "extends" in tomllib.loads(block):
            (tmp_path / "rig.toml").write_text(block, encoding="utf-8")
            assert load_rig(tmp_path / "rig.toml").devices


@pages()
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
