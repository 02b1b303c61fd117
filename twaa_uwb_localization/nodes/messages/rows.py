"""Ranges messages to and from the rows that the core works on."""

from array import array

import numpy as np

from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.estimation.rows import blank_ranges
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.msg import Ranges, Tdoa
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.records import OrientationStatus
from twaa_uwb_localization.site import Site

MOST_RANGES = 1024  # in one message
MEASURED = {"rx_power": "rx_power", "first_path_power": "first_path_power"}  # message field: row field
CORRECTED = {"corrections": "correction", "variances": "variance", "levels": "level"}


class RowReader:
    """Checks messages against a site."""

    def __init__(self, site: Site) -> None:
        self._anchors = {name: index for index, name in enumerate(site.anchors)}
        self._tags = {
            tag: (name, index) for name, body in site.bodies.items() for index, tag in enumerate(body.tags)
        }

    def body(self, message: Ranges | Tdoa) -> str:
        if message.tag not in self._tags:
            tag, served = repr(message.tag[:40]), listed(list(self._tags))
            raise InputError(
                f"the site has no tag {tag}, and the nodes serve only {served}: "
                f"name it under `bodies` in the site file, as in `robot: {{tags: {{{tag}: }}}}`"
            )
        return self._tags[message.tag][0]

    def drop_strangers(self, message: Ranges | Tdoa) -> list[str]:
        """Check the arrays' lengths, then remove the anchors that the site lacks and return their ids."""
        if isinstance(message, Tdoa):
            arrays, ends = ["differences", "anchors", "references"], (message.anchors, message.references)
        else:
            optional = [name for name in (*MEASURED, *CORRECTED, "azimuths") if getattr(message, name)]
            arrays, ends = ["ranges", "anchors", *optional], (message.anchors, ())
        count = len(getattr(message, arrays[0]))
        if not 0 < count <= MOST_RANGES:
            raise InputError(f"a message holds 1 to {MOST_RANGES} {arrays[0]}, not {count}")
        for name in arrays[1:]:
            if len(getattr(message, name)) != count:
                raise InputError(f"{count} {arrays[0]} came with {len(getattr(message, name))} {name}")
        strangers = {
            index: name for names in ends for index, name in enumerate(names) if name not in self._anchors
        }
        if len(strangers) == count:
            raise InputError(f"the site has no anchor {strangers[0][:40]!r}")
        for name in arrays if strangers else ():
            values = getattr(message, name)
            setattr(message, name, [value for index, value in enumerate(values) if index not in strangers])
        return list(strangers.values())

    def measured(self, message: Ranges) -> Records:
        rows = self._rows(message, message.ranges)
        rows["ends_round"][-1] = len(rows) > 1
        _copy(message, rows, MEASURED)
        return rows

    def differences(self, message: Tdoa) -> Records:
        rows = self._rows(message, message.differences)
        rows["reference"] = [self._anchors[name] for name in message.references]
        if (rows["reference"] == rows["anchor"]).any():
            raise InputError("an anchor is its own reference")
        return rows

    def _rows(self, message: Ranges | Tdoa, lengths: "array[float]") -> Records:
        rows = blank_ranges(len(lengths))
        rows["time"], rows["tag"] = convert.seconds(message.header.stamp), self._tags[message.tag][1]
        rows["anchor"], rows["range"] = [self._anchors[name] for name in message.anchors], lengths
        return rows

    def corrected(self, message: Ranges) -> Records:
        rows = self.measured(message)
        _copy(message, rows, CORRECTED)
        if not np.isfinite(sum(message.corrections) + sum(message.variances)):
            for name in ("correction", "variance"):  # NaN means unknown
                rows[name] = np.nan_to_num(rows[name], posinf=0.0, neginf=0.0)
        if min(message.variances, default=0.0) < 0:
            raise InputError("a variance is negative")
        if message.orientation_status:
            orientation, odometry = convert.xyzw(message.orientation), convert.xyz(message.odometry)
            is_pose = abs(sum(part * part for part in orientation) - 1) < 0.01 and np.isfinite(sum(odometry))
            if not is_pose or message.orientation_status > OrientationStatus.SITE:
                raise InputError("its orientation is not a unit quaternion with a known status")
            rows["orientation"] = orientation
            rows["orientation_status"] = message.orientation_status
        return rows


def write_corrections(message: Ranges, rows: Records) -> None:
    message.corrections = convert.floats(rows["correction"])
    message.variances = convert.floats(rows["variance"])
    message.levels = array("B", rows["level"].tobytes())


def _copy(message: Ranges, rows: Records, fields: dict[str, str]) -> None:
    for source, target in fields.items():
        if values := getattr(message, source):
            rows[target] = values
