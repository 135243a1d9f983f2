"""What has been learned, for each slot, and its snapshot on disk."""

import mmap
import os
import struct
import weakref
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamsift.drafts import replacing
from hamsift.model.features import SLOTS, VERSION

# The columns of a row. Counts are whole numbers, which these floats hold exactly.
SPAM, HAM, WEIGHT, GRADIENTS = range(4)
COLUMNS = 4

_HEADER = struct.Struct("<8s6qdq")
_MAGIC = b"hamsiftT"
_HEADER_BYTES = 4096
_ROW_BYTES = 4 * COLUMNS
_FILE_BYTES = _HEADER_BYTES + SLOTS * _ROW_BYTES
_SINGLE_READS = 12_000
_SAMPLE = np.linspace(0, SLOTS - 1, 512).astype(np.int32)


class Mark(NamedTuple):
    """A point in a ledger's history."""

    position: int = 0  # how many changes there have been
    fitted: int = 0  # the position of the last full fit
    stamp: int = 0  # tells this history from another of the same length


class Table:
    def __init__(self, rows: NDArray[np.float32] | None = None, snapshot: int = -1) -> None:
        """`snapshot` is the open file that `rows` maps, if any. The table closes it."""
        # Anonymous memory reads as zeros and costs nothing until it is written.
        self._rows = np.zeros((SLOTS, COLUMNS), dtype=np.float32) if rows is None else rows
        self._snapshot, self._reads_left = snapshot, _SINGLE_READS if snapshot >= 0 else 0
        if snapshot >= 0:
            weakref.finalize(self, os.close, snapshot)
        self.spam = 0
        self.ham = 0
        self.misses = 0.0  # see `caution.misses`
        self.mark = Mark()

    def look_up(self, slots: NDArray[np.int32]) -> NDArray[np.float32]:
        """Some rows. A process that judges one message reads them, and so never maps in 64 MiB."""
        if len(slots) > self._reads_left:
            return self.rows.take(slots, axis=0)
        self._reads_left -= len(slots)
        offsets = (_HEADER_BYTES + _ROW_BYTES * slots).tolist()
        data = b"".join([os.pread(self._snapshot, _ROW_BYTES, offset) for offset in offsets])
        return np.frombuffer(data, dtype="<f4").reshape(-1, COLUMNS)

    @property
    def rows(self) -> NDArray[np.float32]:
        self._reads_left = 0  # they may now be changed, and the file would not show it
        return self._rows

    @property
    def cells(self) -> NDArray[np.float32]:
        """The rows end to end: NumPy scatters into one dimension several times faster."""
        return self.rows.reshape(-1)


def save(table: Table, path: str) -> None:
    """Replace the snapshot in one step, so that a reader sees the old one or the new."""
    fields = (VERSION, *table.mark, table.spam, table.ham, float(table.misses))
    header = _HEADER.pack(_MAGIC, *fields, _checksum(fields, table))
    with replacing(path, 0o600, in_home=True) as draft, open(draft, "wb") as file:
        file.write(header.ljust(_HEADER_BYTES, b"\0"))
        file.write(table.rows.data)
        file.flush()
        os.fsync(file.fileno())


def load(path: str) -> Table | None:
    """The snapshot, or None if it is missing, torn or of another version.

    It is mapped copy-on-write: processes share its pages, and a change stays private.
    """
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size != _FILE_BYTES:
                return None
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            magic, *fields, checksum = _HEADER.unpack(file.read(_HEADER.size))
            rows = np.frombuffer(memory, dtype="<f4", offset=_HEADER_BYTES).reshape(SLOTS, COLUMNS)
            table = Table(rows, os.dup(file.fileno()))
    except OSError:
        return None
    if (magic, fields[0], checksum) != (_MAGIC, VERSION, _checksum(tuple(fields), table)):
        return None
    table.mark = Mark(*fields[1:4])
    table.spam, table.ham, table.misses = fields[4:]
    return table


def _checksum(fields: tuple[float, ...], table: Table) -> int:
    """Over the header and a sample of the rows: reading all would slow every delivery."""
    return zlib.crc32(repr(fields).encode() + table.look_up(_SAMPLE).tobytes())
