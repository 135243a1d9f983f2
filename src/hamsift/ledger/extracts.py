"""An extract as the ledger stores it: a line of JSON and the text parts, in one zstd frame."""

import json
import threading

import zstandard

from hamsift.errors import LedgerError
from hamsift.mail.extract import Extract, Part


class _Compressor(threading.local):
    """A compressor is slow to make, and threads cannot share one."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=-1, write_checksum=True).compress


_compressor = _Compressor()


def pack(extract: Extract) -> bytes:
    parts = [(*part[:3], len(part.body)) for part in extract.parts]
    line = json.dumps([extract.headers, parts, extract.limits]).encode()
    return _compressor.compress(b"".join([line, b"\n", *[part.body for part in extract.parts]]))


def unpack(data: bytes) -> Extract:
    try:
        line, _, bodies = zstandard.decompress(data).partition(b"\n")
    except zstandard.ZstdError as error:
        raise LedgerError(
            f"a lesson in the ledger is damaged ({error}): `hamsift restore` brings back a backup"
        ) from error
    headers, described, limits = json.loads(line)
    parts, start = [], 0
    for media_type, charset, filename, size in described:
        parts.append(Part(media_type, charset, filename, bodies[start : start + size]))
        start += size
    return Extract([(name, value) for name, value in headers], parts, limits, 0)
