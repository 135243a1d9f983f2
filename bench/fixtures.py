"""The tests' servers and clients, and the mail of a corpus, for the benchmarks."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import clients
import servers

__all__ = [
    "clients",
    "hamsift",
    "memory",
    "new_home",
    "read_corpus",
    "renamed",
    "seconds",
    "servers",
]


def read_corpus(folder: str) -> list[tuple[str, bytes, str]]:
    """The path, bytes and label of each message, in the order of the folder's index."""
    lines = (line.split(maxsplit=1) for line in Path(folder, "index").read_text().splitlines())
    paths = [(Path(folder, name), label) for label, name in lines]
    return [(str(path), path.read_bytes(), label) for path, label in paths]


def renamed(raw: bytes, copy: int) -> bytes:
    """With another identity, so that it counts as a lesson of its own."""
    return re.sub(rb"(?im)^((?:message-id|date): *<?)", rb"\g<1>" + b"c%d" % copy, raw, count=1)


def hamsift(home: Path, *arguments: object, stdin: bytes = b"") -> dict:
    command = [servers.PROGRAM, *map(str, arguments), "--home", str(home), "--json"]
    done = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[0]) if done.stdout else {}


def memory(daemon: "servers.Daemon") -> float:
    """Megabytes of all its processes, with each shared page counted once (PSS)."""
    rollups = (
        Path(f"/proc/{pid}/smaps_rollup") for pid in (daemon.process.pid, *daemon.children())
    )
    found = (re.search(r"Pss: +(\d+)", rollup.read_text()) for rollup in rollups)
    return sum(int(one[1]) for one in found if one) * 1024 / 1e6


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


@contextmanager
def new_home(on_postgres: bool) -> Iterator[Path]:
    with servers.open_folder() as folder, ExitStack() as stack:
        (folder / "home").mkdir()
        if on_postgres:
            server = servers.Postgres(folder, durable=True)
            stack.callback(server.stop)
            (folder / "home" / "hamsift.toml").write_text(f'ledger = "{server.new_url()}"\n')
        yield folder / "home"
