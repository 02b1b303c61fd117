"""A sender's stamps on our clock.

No message arrives before it is sent, so the offset follows the least delay seen: a line under all the delays,
whose slope is the drift.
"""

import math
from collections import deque

from twaa_uwb_localization.devices.protocol import Report, Stamp
from twaa_uwb_localization.files.fields.times import unix_unit

Stamped = tuple[float, Report]

WINDOW, WINDOWS = 2.0, 60  # s over which the least delay is taken, and how many such make the line
MOST_DRIFT = 0.05  # an RC oscillator's
SLEW = 0.1  # the most by which a correction stretches an interval
LATE = 1.0  # s: a greater leap in the delay may be a clock that has stopped or restarted
LONGEST_QUEUE = 30.0  # s to which a delay may grow by smaller steps
EARLY = 0.5  # s ahead of its arrival, beyond which a stamp cannot be right
LEAP = 2.0  # s: a longer step, before the pace is known, is a clock that was set
DOUBT = 0.25  # s for which a late message waits, at least, for the next to show what happened
SLOWEST = 2.0  # s between the messages of a tag that is awake
STRIKES = 3  # late stamps in a row, before a clock that tells the date is doubted
LEAST_STEP = 1e-5  # s between stamps that would otherwise be the same
ABSURD = 1e13  # s: a float this large has no milliseconds
PACE_WINDOW = 0.5  # s over which the sender's pace is compared with ours


class Clock:
    def __init__(self) -> None:
        self._unit, self._coarse = 0.0, 0
        self._offset = self._former = math.nan  # ours less theirs, now and before the last restart
        self._sent, self._heard, self._period = -math.inf, -math.inf, 0.0  # of the newest timely message
        self._delay = 0.0  # likewise
        self._given = (-math.inf, -math.inf)  # the newest stamp that went out, by their clock and by ours
        self._minima: deque[tuple[float, float]] = deque(maxlen=WINDOWS)  # the sender's time, and the delay
        self._window_end, self._line = -math.inf, (0.0, math.inf, 0.0)  # a point of it, and the drift
        self._doubted: list[tuple[float, float, Report]] = []  # with the arrival and the sender's time
        self._strikes, self.due = 0, math.inf  # when to `release`
        self._mark, self._pace, self._is_paced = (-math.inf, 0.0), 0.0, False
        self._latest = (-math.inf, 0.0)
        self._round: tuple[Stamp | None, set[str]] = (None, set())

    def add(self, arrival: float, report: Report) -> list[Stamped]:
        assert report.sent
        self._learn_unit(arrival, report.sent)
        sent = report.sent.value * self._unit
        if self._is_too_coarse(report) or abs(sent) > ABSURD:
            return [*self._give_up(), (arrival, report)]
        delay = arrival - sent - self._offset
        is_ahead = self._sent + self._offset > arrival + EARLY  # as a backlog or a file puts it
        is_late = delay > min(self._delay, LONGEST_QUEUE) + LATE
        if (is_late or delay < -EARLY) and -EARLY <= arrival - sent - self._former <= LATE:
            self._restart(self._former)  # the clock was not set after all
        elif is_late:
            if not self._doubted:  # the sender's next message in turn would show this one to be a stray
                self.due = max(arrival + DOUBT, self._heard + 2.5 * self._period)
            self._doubted.append((arrival, sent, report))
            return []
        elif math.isnan(delay) or (delay < -EARLY and (self._is_paced or (delay < -LEAP and not is_ahead))):
            self._restart(arrival - sent)
        self._follow(arrival, sent)
        self._strikes = 0
        return [*self._give_up(), (self._in_turn(sent, sent + self._offset), report)]

    def release(self, now: float) -> list[Stamped]:
        """Decide on the late messages, if no timely one has come."""
        if now < self.due:
            return []
        delays = [arrival - sent for arrival, sent, _ in self._doubted]
        self._strikes += len(delays)
        is_backlog = delays[0] - min(delays) > 2 * DOUBT  # which is catching up
        is_dated = unix_unit(self._doubted[-1][1]) == 1 and self._strikes < STRIKES
        if not (is_backlog or is_dated):
            self._restart(min(delays))
            self._follow(*self._doubted[-1][:2])
        elif is_backlog:
            self._delay = min(delays) - self._offset
        return self._give_up()

    def _give_up(self) -> list[Stamped]:
        doubted, self._doubted, self.due = self._doubted, [], math.inf
        return [
            (self._in_turn(sent, min(sent + self._offset, came)), report) for came, sent, report in doubted
        ]

    def _in_turn(self, sent: float, stamp: float) -> float:
        """A small correction must neither turn the order round, nor part the messages of one stamp."""
        last_sent, last = self._given
        if sent == last_sent and abs(stamp - last) < EARLY:
            return last
        if sent > last_sent and 0 <= last - stamp < LATE + EARLY:
            stamp = last + LEAST_STEP
        if sent > last_sent or stamp > last:
            self._given = (sent, stamp)
        return stamp

    def _restart(self, offset: float) -> None:
        self._former, self._offset = self._offset, offset
        self._sent = self._window_end = -math.inf
        self._minima.clear()

    def _follow(self, arrival: float, sent: float) -> None:
        if sent >= self._window_end:
            self._fit()
            self._minima.append((sent, arrival - sent))
            self._window_end = sent + WINDOW
        elif arrival - sent < self._minima[-1][1]:
            self._minima[-1] = (sent, arrival - sent)
        if 0 < (step := sent - self._sent) < math.inf:
            (then, least, drift), (lately, newest) = self._line, self._minima[-1]
            target = min(least + drift * (sent - then), newest + drift * (sent - lately))
            most = SLEW * max(min(step, arrival - self._heard), 0.0)
            self._offset += min(max(target - self._offset, -most), most)
            self._period = max(step, 0.9 * self._period) if step < SLOWEST else self._period
        if step > 0:
            self._sent, self._heard = sent, arrival
            self._delay = max(arrival - sent - self._offset, 0.0)

    def _fit(self) -> None:
        """The drift is what most slopes over half the history agree on, so a spell of delays is none."""
        minima, drift = list(self._minima), 0.0
        if len(minima) >= 4:
            pairs = zip(minima, minima[len(minima) // 2 :], strict=False)
            slopes = sorted((late[1] - early[1]) / max(late[0] - early[0], WINDOW) for early, late in pairs)
            slope = min(max(0.0, slopes[len(slopes) // 4]), slopes[-1 - len(slopes) // 4])
            drift = slope if abs(slope) <= MOST_DRIFT else 0.0
        then = minima[-1][0] if minima else 0.0
        least = min(
            (delay + drift * (then - sent) for sent, delay in minima[-WINDOWS // 4 :]), default=math.inf
        )
        self._line = (then, least, drift)

    def _learn_unit(self, arrival: float, sent: Stamp) -> None:
        """A first guess, and then whatever power of a thousand keeps pace with us twice running."""
        guess = sent.unit or unix_unit(sent.value) or (1.0 if sent.value % 1 else 1e-3)
        unit = guess if sent.unit or not self._unit or (guess == 1 and not self._pace) else self._unit
        if arrival > self._latest[0]:  # the last message of the previous read was its least delayed
            span, step = (now - then for now, then in zip(self._latest, self._mark, strict=True))
            if span >= PACE_WINDOW:
                size = 1000.0 ** round(math.log(span / step, 1000)) if 1e-9 < step < math.inf > span else 0.0
                pace = size if 1e-10 < size <= 1 and 0.7 < step * size / span < 1.4 else math.nan
                if pace == self._pace:
                    unit = sent.unit or pace
                    self._is_paced |= math.isclose(pace, unit)
                self._mark, self._pace = self._latest, pace
        self._latest = (arrival, sent.value)
        if not math.isclose(unit, self._unit):
            self._unit, self._offset, self._doubted, self.due = unit, math.nan, [], math.inf

    def _is_too_coarse(self, report: Report) -> bool:
        """Whether stamps are too coarse to tell a sensor's readings apart, as whole seconds are."""
        sensors = {each.anchor for each in report.readings} or {report.kind}
        stamp, seen = self._round
        if report.sent != stamp:  # a few stamps that each serve once acquit the clock
            self._round, self._coarse = (report.sent, sensors), max(self._coarse - 1, 0)
        elif seen & sensors:
            self._coarse = STRIKES
        else:
            seen |= sensors
        return self._coarse > 0
