"""The manual's examples, run as they stand."""

import shlex
import subprocess
import sys

import pytest
from conftest import blocks
from servers import ROOT


@pytest.mark.parametrize(("page", "printed"), [("python.md", "ham"), ("toolkit.md", "['spam']")])
def test_python_examples(tmp_path, page, printed):
    [code] = blocks(f"docs/{page}", "python")
    assert subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, text=True
    ).startswith(printed)


@pytest.mark.parametrize("page", ["README.md", "docs/data.md"])
def test_commands_on_the_example_data(hamsift, tmp_path, page):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    lines = [
        line for block in blocks(page, "sh") for line in block.splitlines() if "examples/" in line
    ]
    assert lines
    for line in lines:
        done = hamsift(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
        assert done.out or done.err


def test_the_worked_example(hamsift):
    command, _, shown = blocks("docs/naive-bayes.md", "console")[0].partition("\n")
    assert hamsift(*command.split()[2:]).out == shown
