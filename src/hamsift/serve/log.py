"""The daemon's log, on standard error. It never holds anything from inside a message."""

import os
import select
import threading
import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hamsift.errors import HamsiftError

_WAITING_LINES = 50_000
_waiting: deque[str] = deque(maxlen=_WAITING_LINES)
_behind = threading.Event()


def log(line: str) -> None:
    _waiting.append(line)
    if not _behind.is_set():
        _write()


@contextmanager
def written_behind() -> Iterator[None]:
    """Within, a thread does the writing, so a log that nobody reads holds nothing up."""

    def keep_writing() -> None:
        while _behind.is_set():
            time.sleep(0.1)
            _write()

    writer = threading.Thread(target=keep_writing, daemon=True)
    _behind.set()
    writer.start()
    try:
        yield
    finally:
        _behind.clear()
        writer.join(2)


def _write() -> None:
    moment = time.strftime("%Y-%m-%dT%H:%M:%S")
    lines = [_waiting.popleft() for _ in range(len(_waiting))]
    text = "".join([f"{moment} {_printable(line)}\n" for line in lines]).encode()
    at = 0
    with suppress(OSError):  # a closed or full log is no reason to lose mail
        while at < len(text):  # in pieces that a pipe keeps whole, since others write to it too
            end = text.rfind(b"\n", at, at + select.PIPE_BUF) + 1 or len(text)
            at += os.write(2, text[at:end])


def described(error: BaseException) -> str:
    """A bug is named by its type and place: its text might quote the mail."""
    if isinstance(error, HamsiftError | OSError):
        return str(error)
    places = traceback.extract_tb(error.__traceback__)[-3:]
    trail = " > ".join(f"{os.path.basename(one.filename)}:{one.lineno}" for one in places)
    return f"{type(error).__name__} at {trail}"


class Trouble:
    """A fault that may last, logged when it begins and when it ends."""

    def __init__(self, job: str) -> None:
        self._job, self._fault = job, ""

    def note(self, fault: str) -> None:
        if fault != self._fault:
            log(f"{self._job}: {fault or 'working again'}")
            self._fault = fault


def _printable(line: str) -> str:
    return line if line.isprintable() else ascii(line)[1:-1]
