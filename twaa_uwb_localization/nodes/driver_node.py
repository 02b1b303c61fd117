"""Publishes what UWB devices send, by cable or network: ranges, and from JSON also positions and IMU data."""

import math
from dataclasses import replace

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.publisher import Publisher
from sensor_msgs.msg import Imu

from twaa_uwb_localization import topics
from twaa_uwb_localization.devices.protocol import Position, Report
from twaa_uwb_localization.devices.settings import DriverSettings, refuse_passwords, split_ports
from twaa_uwb_localization.devices.tally import SILENCE, PairStatus
from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.live.inputs.radios import Radios
from twaa_uwb_localization.msg import Ranges
from twaa_uwb_localization.nodes.base.device import DeviceNode
from twaa_uwb_localization.nodes.base.diagnostics import ERROR, WARN
from twaa_uwb_localization.nodes.base.node import run
from twaa_uwb_localization.nodes.inputs.sites import load_site
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.nodes.settings import SiteSettings
from twaa_uwb_localization.site import IDENTITY, Body, Site

MOST_PAIRS_SHOWN = 64
TICK = 0.05  # s


class DriverNode(DeviceNode):
    def __init__(self) -> None:
        super().__init__("driver_node")
        if given := self._parameter_overrides.get("port"):  # before declaring it publishes it
            refuse_passwords(str(given.value))
        settings = self.read_settings(DriverSettings)
        site = load_site(SiteSettings(settings.site)) if settings.site else None
        self._site = site or Site({}, {})
        self._owners = self._site.body_of_tag()
        self._radios = Radios(
            [replace(settings, port=each) for each in split_ports(settings.port)], site, self.now
        )
        self._ranges = self.publisher(Ranges, topics.RANGES)
        self._outlets: dict[
            tuple[str, str], tuple[str, Publisher | None]
        ] = {}  # by body and kind, with the tag
        self._advice = ""
        self._malformed = [0] * len(self._radios.drivers)
        self.health.hardware_id = f"{settings.device} on {settings.port}"
        self.start_reading()

    def read(self) -> None:
        self._radios.start(self._publish, queues=False)
        try:
            while not (self.finished or self._radios.has_ended):
                self._radios.next(TICK)
        finally:
            self._radios.close()
        self.finish()

    def diagnose(self) -> None:
        radios, drivers = self._radios, self._radios.drivers
        faults = "; ".join(filter(None, (driver.fault() for driver in drivers)))
        self.show_fault(faults, ERROR if any(driver.port.fault for driver in drivers) else WARN)
        for name, count in radios.counts.items():
            self.health.counts[name] = count
        for index, driver in enumerate(drivers):
            if driver.counts["malformed"] > self._malformed[index] + 1:  # opening a port tears one record
                self.warn("malformed", f"dropping malformed records from {driver.port.path}")
            self._malformed[index] = driver.counts["malformed"]
        self.warn_while("topics", self._advice)

        pairs, sleepers = [(each, pair) for each in drivers for pair in each.tally.pairs()], radios.sleepers()
        self.health.values = {
            f"{pair.tag} to {pair.anchor}": _state(pair, pair.tag in sleepers)
            for _, pair in pairs[:MOST_PAIRS_SHOWN]
        } | ({"asleep": listed([*sleepers])} if sleepers else {})
        heard = [
            (each, pair.anchor) for each, pair in pairs if pair.age < SILENCE and not math.isnan(pair.range)
        ]
        if strangers := sorted({anchor for each, anchor in heard if each.naming.is_stranger(anchor)}):
            self.warn("strangers", f"anchors that the site file lacks: {', '.join(strangers[:8])}")

    def _publish(self, stamp: float, report: Report) -> None:
        if report.readings:
            anchors, ranges, *powers = zip(*report.readings, strict=True)
            head = convert.header(stamp)
            self._ranges.publish(
                convert.ranges_message(head, report.tag, anchors, ranges, *map(_known, powers))
            )
            return
        name = self._owners.get(report.tag, report.tag)
        body = self._site.bodies.get(name, Body({}))
        if (name, report.kind) not in self._outlets:
            self._outlets[name, report.kind] = report.tag, self._outlet(name, body, report)
        tag, outlet = self._outlets[name, report.kind]
        if outlet and tag == report.tag and report.position:
            outlet.publish(_pose_message(stamp, self._site.frame, report.position))
        elif outlet and tag == report.tag and report.imu:
            outlet.publish(_imu_message(stamp, body.frame, report.imu))

    def _outlet(self, name: str, body: Body, report: Report) -> Publisher | None:
        """On the topic where the solver looks for it, if the site names one."""
        kind, word, topic = (
            (PoseWithCovarianceStamped, "external", body.external_topic)
            if report.position
            else (Imu, "imu", body.imu_topic)
        )
        if not topic:
            self._advice = (
                f"to use the {report.kind} of {name}, give its body an {word}_topic in the site file"
            )
        try:
            return self.publisher(kind, topic or topics.body_topic(name, word))
        except InputError:
            return None


def _state(pair: PairStatus, is_asleep: bool) -> str:
    if pair.age >= SILENCE:
        return f"{'asleep' if is_asleep else 'silent'} for {pair.age:.0f} s"
    return f"{pair.range:.2f} m, " * (not math.isnan(pair.range)) + f"{pair.rate:.1f} Hz"


def _known(powers: tuple[float | None, ...]) -> list[float] | None:
    return [power or math.nan for power in powers] if any(powers) else None


def _pose_message(stamp: float, frame: str, given: Position) -> PoseWithCovarianceStamped:
    message = PoseWithCovarianceStamped(header=convert.header(stamp, frame))
    message.pose.pose = convert.pose((given.x, given.y, math.nan if given.z is None else given.z), IDENTITY)
    message.pose.covariance[:15:7] = max(given.sigma or 0.0, 0.0) ** 2
    return message


def _imu_message(stamp: float, frame: str, sample: tuple[float, ...]) -> Imu:
    message = Imu(header=convert.header(stamp, frame))
    force, rate = message.linear_acceleration, message.angular_velocity
    force.x, force.y, force.z, rate.x, rate.y, rate.z = sample
    message.orientation_covariance[0] = -1.0  # there is none
    return message


def main() -> None:
    run(DriverNode)
