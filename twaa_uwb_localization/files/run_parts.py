"""What a run holds, and the user's choices of where each part comes from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import Layout, parse_fields
from twaa_uwb_localization.records import (
    Bearings,
    Fixes,
    OrientationStatus,
    RangeLog,
    Run,
    TdoaLog,
)
from twaa_uwb_localization.site import Site

NONE = "none"  # as a source: do without, even if the run has one

PerBody = str | Path | Sequence[str | Path] | None
"""SOURCE for the site's only body, or BODY=SOURCE for each of several."""


@dataclass(frozen=True)
class Sources:
    """None means the run's own."""

    site: Path | None = None
    site_needed: bool = True  # false for a survey, which may start from no site, or from heights alone
    standing: bool = False  # the tag stood still, so its times hardly matter
    anchor: str = ""  # of ranges that name none
    orientation: PerBody = None
    truth: PerBody = None
    imu: PerBody = None
    odometry: PerBody = None
    external: PerBody = None
    bearings: str | Path | None = None
    fields: str | None = None  # as in time=A,anchor=B,range=C
    imu_fields: str | None = None  # likewise, for an IMU file
    pose_fields: str | None = None  # likewise, for files of positions and poses
    time_unit: str | None = None
    range_unit: str | None = None
    device: str | None = None
    log_rate: float | None = None
    range_topics: str | None = None
    namespace: str | None = None
    receive_times: bool = False

    @property
    def layout(self) -> Layout:
        return Layout(
            *(parse_fields(self.fields or ""), self.time_unit or "", self.range_unit or ""),
            needs_time=self.site_needed and not self.standing,
            is_standing=self.standing,
            anchor=self.anchor,
        )

    def refuse(self, reason: str, *names: str) -> None:
        """Raise if any of these choices was made. `reason` follows the flag's name."""
        for name in names:
            if getattr(self, name) is not getattr(Sources, name):
                raise InputError(f"--{name.replace('_', '-')} {reason}")


@dataclass(frozen=True)
class Outputs:
    """What only an evaluation reads: the results that were recorded, and the true bearings."""

    fixes: dict[str, Fixes] = field(default_factory=dict)
    corrected: RangeLog | None = None
    true_bearings: Bearings | None = None
    fused_bearings: Bearings | None = None
    has_frames: bool = False


@dataclass(frozen=True)
class Recording(Run):
    outputs: Outputs = field(default_factory=Outputs)


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix in (".mcap", ".db3", ".bag")
    return not any((path / name).exists() for name in ("ranges.csv", "tdoa.csv")) and any(
        item.name == "metadata.yaml" or item.suffix in (".mcap", ".db3") for item in path.iterdir()
    )


def is_file_source(source: str | Path) -> bool:
    """Whether a source names a file. Topics and frames hold no dot."""
    return isinstance(source, Path) or "." in source or Path(source).is_file()


def _each(given: PerBody) -> Sequence[str | Path]:
    return [given] if isinstance(given, str | Path) else given or []


def named_sources(given: PerBody) -> list[tuple[str, str]]:
    """Each body and its source, before the bodies are known. The body is "" where none is named."""
    split = [(str(source), *str(source).partition("=")) for source in _each(given) if source != NONE]
    return [
        (body, rest) if rest and not Path(whole).exists() else ("", whole) for whole, body, _, rest in split
    ]


def by_body(given: PerBody, bodies: Sequence[str], flag: str) -> dict[str, str | Path]:
    chosen: dict[str, str | Path] = {}
    for source in _each(given):
        body, equals, rest = str(source).partition("=")
        if source == NONE:
            chosen = dict.fromkeys(bodies, NONE) | chosen
        elif equals and body in bodies:
            if chosen.get(body, NONE) != NONE:
                raise InputError(f"{flag} is given twice for {body}")
            chosen[body] = rest
        elif equals and not Path(source).exists():
            raise InputError(f"{flag} {source}: there is no body {body!r}, only {', '.join(bodies[:10])}")
        elif len(bodies) == 1 and not chosen:
            chosen[bodies[0]] = source
        else:
            raise InputError(
                f"{flag} {source}: say whose it is, as in {flag} {[*bodies, 'BODY'][0]}={source}"
            )
    return chosen


def orientation_status(site: Site, body: str, from_file: bool) -> OrientationStatus:
    """A file is in the site's frame unless the body says otherwise; tf and topics only if it says so."""
    entry = site.bodies[body]
    reference = entry.reference or site.frame if from_file else entry.tf_reference
    return OrientationStatus.SITE if reference == site.frame else OrientationStatus.RELATIVE


def heard_tags(ranges: RangeLog, tdoa: TdoaLog | None) -> list[str]:
    """The tags that measured, less any anchors that ranged to each other."""
    return [tag for log in (ranges, tdoa) if log for tag in log.tags if tag not in log.anchors]
