import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import synthetic
from hypothesis import settings

from hamsift import Filter

settings.register_profile("quick", max_examples=100, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

PROGRAM = str(Path(sys.executable).with_name("hamsift"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a home of its own, which does not exist yet."""
    monkeypatch.setenv("HAMSIFT_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    for table in tmp_path.glob("**/table.bin"):  # pytest keeps old folders, and these are large
        table.unlink()


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with Filter(folder) as spam_filter:
        spam_filter.learn_many(synthetic.lessons(300), by="first")
    return folder


@pytest.fixture
def trained(home, trained_once):
    """The home, with 300 lessons of each label."""
    shutil.copytree(trained_once, home)
    return home


class Run(subprocess.CompletedProcess):
    @property
    def out(self):
        return self.stdout.decode()

    @property
    def err(self):
        return self.stderr.decode()

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def hamsift():
    """Runs the installed command, and checks its exit status."""

    def run(*arguments, stdin=b"", status=0, **options):
        command = [PROGRAM, *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, **options)
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        assert done.returncode == status, done.stderr.decode()
        return Run(done.args, done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def needs():
    def find(program):
        if path := shutil.which(program):
            return path
        stop = pytest.fail if os.environ.get("HAMSIFT_NO_SKIPS") else pytest.skip
        return stop(f"{program} is not installed")

    return find
