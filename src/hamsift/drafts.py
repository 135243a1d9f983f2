"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hamsift.errors import InputError

SUFFIX = ".draft"


@contextmanager
def replacing(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[str]:
    """The name of an empty file to write. If all goes well it then takes the place of `path`."""
    draft = f"{os.fspath(path)}.{os.urandom(4).hex()}{SUFFIX}"
    try:
        os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
        yield draft
        os.replace(draft, path)
    except OSError as error:
        if error.filename not in (None, draft):
            raise
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            os.unlink(draft)
