"""Text for a reader that may stall. A thread does the waiting, so the command never does."""

from contextlib import suppress
from queue import Full, Queue
from threading import Event, Thread
from time import monotonic, sleep
from typing import TextIO

MOST_WAITING = 100_000  # lines
PATIENCE = 2.0  # s


class Printer:
    def __init__(self, stream: TextIO) -> None:
        self.given = self.printed = 0
        self.failure: OSError | None = None
        self._stream = stream
        self._lines: Queue[str] = Queue(MOST_WAITING)
        Thread(target=self._print, daemon=True).start()

    @property
    def is_full(self) -> bool:
        return self._lines.full()

    def write(self, line: str) -> None:
        self.given += 1
        with suppress(Full):
            self._lines.put_nowait(line)

    def drain(self, stop: Event) -> None:
        """Wait for as long as the reader reads, but only briefly once `stop` is set."""
        seen, deadline = self.printed, monotonic() + PATIENCE
        while self._lines.unfinished_tasks and not self.failure and monotonic() < deadline:
            sleep(0.01)
            if self.printed > seen and not stop.is_set():
                seen, deadline = self.printed, monotonic() + PATIENCE

    def _print(self) -> None:
        # Past the buffer, since Python waits for its lock at exit. An unbuffered stream has no `raw`.
        file = getattr(self._stream.buffer, "raw", self._stream.buffer)
        try:
            while True:
                self.printed += bool(file.write(self._lines.get().encode(self._stream.encoding, "replace")))
                self._lines.task_done()
        except OSError as error:
            self.failure = error
