"""The manual's examples run as they are written, and its links resolve."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
RUNNERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}


def extract_examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run_examples(page, directory):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "ORT_DISABLE_TELEMETRY": "1"}
    for language, code in extract_examples(page):
        result = subprocess.run(
            [*RUNNERS[language], code], cwd=directory, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, code + result.stderr


@pytest.fixture(scope="module")
def readme_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("readme")
    run_examples(README, directory)
    return directory


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_examples(page)], ids=lambda page: page.stem
)
def test_page_examples_run(page, readme_directory, tmp_path):
    run_examples(page, shutil.copytree(readme_directory, tmp_path / "work"))


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.stem)
def test_links_resolve_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
