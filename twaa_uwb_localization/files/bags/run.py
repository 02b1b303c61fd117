"""A run's parts from a bag, gathered in one pass so that they share one clock."""

from pathlib import Path
from typing import NoReturn

from twaa_uwb_localization import topics
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.bags.collectors import collect, optional
from twaa_uwb_localization.files.bags.frames import FrameCollector
from twaa_uwb_localization.files.bags.measurements import Measurements, lacks_ranges
from twaa_uwb_localization.files.bags.motion import Motion
from twaa_uwb_localization.files.bags.poses import PoseCollector
from twaa_uwb_localization.files.bags.ranges import CorrectedCollector, RangesCollector, TdoaCollector
from twaa_uwb_localization.files.bags.reader import Bag
from twaa_uwb_localization.files.bags.results import BearingCollector, FixCollector
from twaa_uwb_localization.files.logs.positions import fixes_from_poses
from twaa_uwb_localization.files.run_parts import (
    NONE,
    Outputs,
    Recording,
    Sources,
    heard_tags,
    is_file_source,
    named_sources,
)
from twaa_uwb_localization.files.site import check_placed, parse_site, read_draft
from twaa_uwb_localization.records import Fixes
from twaa_uwb_localization.site import Body, Site


def read_bag_run(path: Path, sources: Sources, outputs: bool) -> Recording:
    """Everything but the parts that `sources` takes from files."""
    with Bag(path, sources.namespace) as bag:
        if not sources.range_topics:
            own = bag.find(topics.RANGES, RangesCollector.TYPES) or bag.find(topics.TDOA, TdoaCollector.TYPES)
            bag.stay_beside(own)
        site = _site(bag, sources, outputs)
        measurements = Measurements(bag, site, sources.range_topics, sources.layout)
        motion = Motion(bag, site, sources)
        needs_ranges = not (outputs or motion.external or named_sources(sources.external))
        if needs_ranges and not measurements.collectors:
            raise lacks_ranges(bag, "`ranges` topic")
        bearings = _bearing_collector(bag, sources.bearings)
        recorded = _Recorded(bag, site) if outputs else None

        collectors = [*measurements.collectors, *motion.collectors, bearings]
        collect(bag, [*collectors, *(recorded.collectors if recorded else [])], sources.receive_times)

        ranges, tdoa = measurements.logs()
        if needs_ranges and not (len(ranges.time) or tdoa):
            raise InputError(f"{path} holds no readable ranges")
        return Recording(
            site,
            ranges,
            tdoa=tdoa,
            **motion.parts(),
            bearings=bearings.bearings() if bearings else None,
            outputs=recorded.outputs() if recorded else Outputs(),
        )


def read_bag_site(path: Path, namespace: str | None = None) -> Site:
    with Bag(path, namespace) as bag:
        return check_placed(_recorded_site(bag) or _refuse_siteless(bag), path).with_bodies(())


class _Recorded:
    """The collectors of what the nodes published."""

    def __init__(self, bag: Bag, site: Site) -> None:
        self._fixes = {
            body: optional(bag, FixCollector, f"{body}/{topics.FIX}")
            or optional(
                bag, PoseCollector, f"{body}/{topics.POSE}", ("geometry_msgs/msg/PoseWithCovarianceStamped",)
            )
            for body in site.bodies
        }
        self._corrected = optional(bag, CorrectedCollector, topics.RANGES_CORRECTED)
        self._true_bearings = optional(bag, BearingCollector, topics.BEARING_TRUTH)
        self._fused_bearings = optional(bag, BearingCollector, topics.BEARING_FUSED)
        self._has_frames = bool(bag.find(topics.CORRELATION, FrameCollector.TYPES))
        self.collectors = [*self._fixes.values(), self._corrected, self._true_bearings, self._fused_bearings]

    def outputs(self) -> Outputs:
        fixes: dict[str, Fixes] = {}
        for body, item in self._fixes.items():
            if isinstance(item, FixCollector):
                fixes[body] = item.fixes(body)
            elif isinstance(item, PoseCollector):
                fixes[body] = fixes_from_poses(body, item.trajectory())
        corrected = self._corrected.corrected() if self._corrected else None
        true, fused = (
            item.bearings() if item else None for item in (self._true_bearings, self._fused_bearings)
        )
        return Outputs(fixes, corrected, true, fused, self._has_frames)


def _site(bag: Bag, sources: Sources, outputs: bool) -> Site:
    site = read_draft(sources.site) if sources.site else _recorded_site(bag)
    external = [body for body, _ in named_sources(sources.external)]
    if (
        site is None
        and external
        and not Measurements(bag, Site({}, {}), sources.range_topics, sources.layout).collectors
    ):
        site = Site({}, {})
    if site is None and outputs:
        fixes = [name for name, topic in bag.topics.items() if topic.type in FixCollector.TYPES]
        return Site(anchors={}, bodies={Path(name).parent.name: Body(tags={}) for name in fixes or [""]})
    if sources.site_needed:
        check_placed(site or _refuse_siteless(bag), sources.site or bag.path)
    site = site or Site({}, {})
    if site.bodies:
        return site
    # The bodies decide which topics to read, so their tags take a pass of their own.
    measurements = Measurements(bag, site, sources.range_topics, sources.layout)
    collect(bag, measurements.collectors, receive_times=True)
    return site.with_bodies(heard_tags(*measurements.logs()) or filter(None, external))


def _recorded_site(bag: Bag) -> Site | None:
    if not (topic := bag.find(topics.SITE, ["std_msgs/msg/String"])):
        return None
    texts = {bytes(data) for _, _, data in bag.messages([topic])}
    sites = [parse_site(bag.decode(topic, data).data, f"{bag.path} {topic}") for data in texts]
    if any(site != sites[0] for site in sites):
        raise InputError(f"{bag.path} holds different sites on {topic}: give --site")
    return sites[0]


def _refuse_siteless(bag: Bag) -> NoReturn:
    raise InputError(f"{bag.path} has no `{topics.SITE}` topic to say where the anchors are: give --site")


def _bearing_collector(bag: Bag, source: str | Path | None) -> BearingCollector | None:
    if not source:
        return optional(bag, BearingCollector, topics.BEARING)
    if source == NONE or is_file_source(source):
        return None
    return BearingCollector(bag, bag.require(str(source), BearingCollector.TYPES))
