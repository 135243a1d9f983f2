"""The `hamsift` command. Each module parses, calls and prints for one group of commands."""

import gc
import os
import sys


def main() -> None:
    # No work here multiplies matrices, and starting the threads for it takes longer than a verdict.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = sys.argv[1:]
    if _command(arguments) == "filter" and {"--help", "-h"}.isdisjoint(arguments):
        gc.disable()
        from hamsift.cli import pipe

        pipe.run(arguments)
    gc.set_threshold(50_000)  # reading mail makes many objects and hardly any cycles
    # Freeing one large block teaches glibc to keep NumPy's scratch memory between batches.
    bytes(16 << 20)
    from hamsift.cli.commands import run

    run()


def _command(arguments: list[str]) -> str | None:
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if before != "--home" and not argument.startswith("-"):
            return argument
    # An unset variable in a mail recipe leaves `--home filter`, and that must not lose the mail.
    return "filter" if arguments[-2:] == ["--home", "filter"] else None
