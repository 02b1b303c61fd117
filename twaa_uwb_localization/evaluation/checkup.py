"""One pass of the tracker over a run, for what needs no truth: the corrected ranges, and their health."""

from dataclasses import dataclass

import numpy as np

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.findings.health import AnchorHealth
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.records import RangeLog, Run


@dataclass(frozen=True)
class Checkup:
    corrected: RangeLog  # body after body, so in order of time only within each
    anchors: list[AnchorHealth]
    findings: list[str]


def check_up(run: Run, model: Network | None, settings: LocateSettings) -> Checkup:
    pipeline = Pipeline(run.site, model, settings)
    size, end, first_tag = len(run.ranges.time), 0, 0
    time, ranges = np.empty(size), np.empty(size)
    tag, anchor = np.empty(size, np.int32), np.empty(size, np.uint16)
    for name, body in run.site.bodies.items():
        feed = Feed(run, name)
        for rows, _ in pipeline.track(name).replay(feed) if len(feed) else ():
            rows = rows[rows["reference"] < 0]
            part, end = slice(end, end + len(rows)), end + len(rows)
            time[part], ranges[part] = rows["time"], rows["range"] + rows["correction"]
            tag[part], anchor[part] = first_tag + rows["tag"], rows["anchor"]
        first_tag += len(body.tags)
    tags = tuple(run.site.body_of_tag())
    corrected = RangeLog(time[:end], tag[:end], anchor[:end], ranges[:end], tags, tuple(run.site.anchors))
    anchors = pipeline.health.anchors() if pipeline.tracks else []
    return Checkup(corrected, anchors, [str(finding) for finding in pipeline.health.findings()])
