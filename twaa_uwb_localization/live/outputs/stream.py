"""A pose sent at a steady rate. A thread of its own does any waiting, so the tracker never does."""

from collections.abc import Callable
from threading import Event, Thread
from time import monotonic, time

from twaa_uwb_localization.live.outputs.destinations import Destination
from twaa_uwb_localization.live.outputs.latest import Latest, Pose

PATIENCE = 0.5  # s, at the end


class Stream:
    def __init__(
        self,
        latest: Latest,
        encode: Callable[[float, Pose | None], bytes],
        destination: Destination,
        rate: float,
    ) -> None:
        self._latest, self._encode, self._destination, self._period = latest, encode, destination, 1 / rate
        self._stop = Event()
        self._failure: Exception | None = None
        self._thread = Thread(target=self._send, daemon=True)
        self._thread.start()

    def fault(self) -> str:
        if self._failure:
            raise self._failure
        return self._destination.fault

    def close(self) -> None:
        self._stop.set()
        self._thread.join(PATIENCE)

    def _send(self) -> None:
        due = monotonic()
        try:
            while not self._stop.wait(due - monotonic()):
                self._destination.send(self._encode(time(), self._latest.pose()))
                due = max(due + self._period, monotonic() + self._period / 2)  # no burst after a stall
            self._destination.send(self._encode(time(), None))  # or a reader would keep the last as good
        except Exception as error:  # raised again in the main thread
            self._failure = error
        finally:
            self._destination.close()
