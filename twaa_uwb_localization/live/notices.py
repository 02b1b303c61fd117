"""What `track` says of its ports, its tags and its findings, each once."""

import logging
import time
from collections.abc import Mapping

from twaa_uwb_localization.errors import listed
from twaa_uwb_localization.live.inputs.radios import Radios

REPEAT_AFTER = 60.0  # s before a lasting finding is told again
MOST_FINDINGS = 5  # in that time
NAP = 600.0  # s within which a tag's next sleep is no news

log = logging.getLogger(__name__)


class Announcer:
    def __init__(self, radios: Radios) -> None:
        self._radios = radios
        self._faults: set[str] = set()
        self._findings: dict[str, float] = {}
        self._asleep: set[str] = set()
        self._slept: dict[str, float] = {}

    def tell_losses(self) -> None:
        """Often, since a connection may be back before the next `tell`."""
        for driver in self._radios.drivers:
            if driver.has_reported and (fault := driver.port.fault):
                self._tell_once(driver.port.path, fault)

    def tell(self, findings: Mapping[str, str], is_unread: bool) -> tuple[str, ...]:
        """Log what is new, and return all that is wrong with the ports and the output."""
        radios, now = self._radios, time.monotonic()
        faults = {driver.port.path: driver.fault() for driver in radios.drivers}
        for path in [path for path in self._faults if faults.get(path) == ""]:
            self._faults.remove(path)
            log.warning("%s sends ranges again", path)
        if radios.dropped:
            faults["dropped"] = (
                f"{radios.dropped} reports were dropped, since they come faster than they are solved"
            )
        if is_unread:
            faults["unread"] = "fixes are not printed, since the output is not read fast enough"
        for subject, fault in faults.items():
            self._tell_once(subject, fault)
        self._findings = {key: then for key, then in self._findings.items() if now - then < REPEAT_AFTER}
        for subject, words in findings.items():
            if subject not in self._findings and len(self._findings) < MOST_FINDINGS:
                self._findings[subject] = now
                log.warning("%s: %s", subject, words)
        return tuple(filter(None, faults.values()))

    def tell_sleepers(self) -> list[str]:
        """Likewise, for the tags that are asleep."""
        sleepers, now = self._radios.sleepers(), time.monotonic()
        if woken := sorted(self._asleep - sleepers.keys()):
            self._asleep.difference_update(woken)
            log.warning("awake again: %s", listed(woken))
        if fresh := [tag for tag in sleepers if now - self._slept.get(tag, now - 2 * NAP) > NAP]:
            self._asleep.update(fresh)
            log.warning("asleep, or out of reach: %s", listed(fresh))
        self._slept |= dict.fromkeys(sleepers, now)
        return list(sleepers)

    def _tell_once(self, subject: str, fault: str) -> None:
        if fault and subject not in self._faults:
            self._faults.add(subject)
            log.warning("%s", fault)
