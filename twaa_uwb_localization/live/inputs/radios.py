"""Several ports at once. Each has a thread, so that neither a lost one nor the solver delays a stamp."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread

from twaa_uwb_localization.devices.protocol import Report
from twaa_uwb_localization.devices.settings import DriverSettings
from twaa_uwb_localization.devices.tally import SILENCE
from twaa_uwb_localization.devices.transports.queued import StandardInput
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.live.inputs.clock import Stamped
from twaa_uwb_localization.live.inputs.driver import READ_TIMEOUT, Driver
from twaa_uwb_localization.live.inputs.timeline import Timeline
from twaa_uwb_localization.site import Site

MOST_WAITING = 100_000  # reports, while the solver is behind
HOLD_TICK = 0.005  # s


class Radios:
    def __init__(
        self, settings: Sequence[DriverSettings], site: Site | None, now: Callable[[], float] = time.time
    ) -> None:
        self._keep: Callable[[float, Report], None] | None = None
        self._keeping, self._now = Lock(), now
        self.drivers = [Driver(each, site, now) for each in settings]
        self.dropped = 0
        _check_apart(self.drivers)
        self._timeline, self._queues = Timeline(), True
        self._arrivals: SimpleQueue[Stamped] = SimpleQueue()
        self._stop = Event()
        self._failure: Exception | None = None
        self._threads = [Thread(target=self._read, args=[driver], daemon=True) for driver in self.drivers]

    @property
    def has_ended(self) -> bool:
        """Only standard input ends."""
        return all(driver.port.has_ended for driver in self.drivers)

    @property
    def counts(self) -> Counter[str]:
        counts = self._timeline.counts.copy()
        for driver in self.drivers:
            counts.update(dict(driver.counts))
        return counts

    def start(self, keep: Callable[[float, Report], None] | None, queues: bool = True) -> None:
        """`keep` gets each report as it arrives, however far behind the solver is. `queues` is for `next`."""
        self._keep, self._queues = keep, queues
        for thread in self._threads:
            thread.start()

    def next(self, timeout: float) -> Stamped | None:
        """The oldest report with its stamp, or None if none comes in time."""
        if self._failure:
            raise self._failure
        with suppress(Empty):
            return self._arrivals.get(timeout=timeout)
        return None

    def check_heard(self) -> None:
        if not any(driver.has_reported for driver in self.drivers):
            raise InputError("; ".join(driver.fault(patience=0) for driver in self.drivers))

    def sleepers(self) -> dict[str, float]:
        """The tags that have been silent on every port, and for how long."""
        silences: dict[str, float] = {}
        for driver in self.drivers:
            for tag, silence in driver.tally.silences().items():
                silences[tag] = min(silence, silences.get(tag, math.inf))
        return {tag: silence for tag, silence in sorted(silences.items()) if silence > SILENCE}

    def stop(self) -> None:
        """What has arrived can still be taken."""
        self._stop.set()
        for thread in filter(Thread.is_alive, self._threads):
            thread.join()

    def close(self) -> None:
        self.stop()
        for driver in self.drivers:
            driver.port.close()

    def _read(self, driver: Driver) -> None:
        timeline, is_last = self._timeline, False
        can_wait = isinstance(driver.port, StandardInput)
        try:
            while not is_last:
                if (
                    can_wait
                    and self._arrivals.qsize() > MOST_WAITING / 2
                    and not self._stop.wait(READ_TIMEOUT)
                ):
                    continue
                arrivals = driver.poll(HOLD_TICK if timeline.is_holding else READ_TIMEOUT)
                is_last = self._stop.is_set() or driver.port.has_ended
                with self._keeping:
                    for arrival in arrivals:
                        timeline.add(*arrival)
                    for stamped in timeline.take(math.inf if is_last else self._now()):
                        self._pass_on(stamped)
        except Exception as error:  # raised again in the main thread
            self._failure = error

    def _pass_on(self, stamped: Stamped) -> None:
        if self._keep:
            self._keep(*stamped)
        if self._arrivals.qsize() >= MOST_WAITING:
            self.dropped += 1
        elif self._queues:
            self._arrivals.put(stamped)


def _check_apart(drivers: Sequence[Driver]) -> None:
    """Two tags under one id would be solved as one, somewhere between them."""
    ports: dict[object, str] = {}
    for driver in drivers:
        port, protocol, tag = driver.port.path, driver.protocol, driver.naming.own_tag
        if (path := Path(port).resolve()) in ports:
            raise InputError(f"--port {port} is given twice")
        ports[path] = port
        if tag and not (protocol.names_tag or protocol.text_ids) and ports.setdefault(tag, port) != port:
            raise InputError(f"{ports[tag]} and {port} would both be tag {tag}: give a --tag for each --port")
