"""The daemon's log, on standard error. It never holds anything from inside a message."""

import os
import select
import time
import traceback
from contextlib import suppress

from hamsift.errors import HamsiftError


def log(*lines: str) -> None:
    moment = time.strftime("%Y-%m-%dT%H:%M:%S")
    text = "".join([f"{moment} {_printable(line)}\n" for line in lines]).encode()
    with suppress(OSError):  # a closed or full log is no reason to lose mail
        while text:  # in pieces that a pipe keeps whole, since other processes write to it too
            end = text.rfind(b"\n", 0, select.PIPE_BUF) + 1 or len(text)
            text = text[os.write(2, text[:end]) :]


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
