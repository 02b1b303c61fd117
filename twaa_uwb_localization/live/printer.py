"""Text for a reader that may stall. A thread does the waiting, so the command never does."""

import marshal
import zlib
from collections import deque
from collections.abc import Iterator
from threading import Condition, Event, Thread
from time import monotonic, sleep
from typing import TextIO

MOST_WAITING = 100_000  # lines
BLOCK = 500  # lines that wait are compressed in such blocks
WHOLE_WRITE = 4096  # bytes that Linux puts into a pipe whole or not at all, so that a kill cuts no line
PATIENCE = 2.0  # s


class Printer:
    def __init__(self, stream: TextIO) -> None:
        self.given = self.printed = self._taken = 0
        self.failure: OSError | None = None
        self._stream = stream
        self._blocks: deque[bytes] = deque()
        self._lines: list[bytes] = []  # newer than the blocks
        self._news = Condition()
        Thread(target=self._print, daemon=True).start()

    @property
    def is_full(self) -> bool:
        return self._taken - self.printed >= MOST_WAITING

    def write(self, line: str) -> None:
        with self._news:
            self.given += 1
            if self.is_full:
                return
            self._taken += 1
            self._lines.append(line.encode(self._stream.encoding, "replace"))
            if len(self._lines) == BLOCK:
                self._blocks.append(zlib.compress(marshal.dumps(self._lines)))
                self._lines = []
            self._news.notify()

    def drain(self, stop: Event) -> None:
        """Wait for as long as the reader reads, but only briefly once `stop` is set."""
        seen, deadline = self.printed, monotonic() + PATIENCE
        while self.printed < self._taken and not self.failure and monotonic() < deadline:
            sleep(0.01)
            if self.printed > seen and not stop.is_set():
                seen, deadline = self.printed, monotonic() + PATIENCE

    def _print(self) -> None:
        # Past the buffer, since Python waits for its lock at exit. An unbuffered stream has no `raw`.
        file = getattr(self._stream.buffer, "raw", self._stream.buffer)
        try:
            while True:
                for lines in _batches(self._oldest()):
                    data = b"".join(lines)
                    while data := data[file.write(data) or 0 :]:
                        sleep(0.01)  # a stream that does not block is full
                    self.printed += len(lines)
        except OSError as error:
            self.failure = error

    def _oldest(self) -> list[bytes]:
        with self._news:
            self._news.wait_for(lambda: self._blocks or self._lines)
            if self._blocks:
                return marshal.loads(zlib.decompress(self._blocks.popleft()))
            lines, self._lines = self._lines, []
            return lines


def _batches(lines: list[bytes]) -> Iterator[list[bytes]]:
    """After each write the thread must win its turn back from the solver, so it writes many at once."""
    batch: list[bytes] = []
    size = 0
    for line in lines:
        if batch and size + len(line) > WHOLE_WRITE:
            yield batch
            batch, size = [], 0
        batch.append(line)
        size += len(line)
    yield batch
