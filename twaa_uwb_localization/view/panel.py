"""The words beside the scene, as HTML. Ids come from files and devices, so all text is escaped here."""

import math
from collections.abc import Iterable
from html import escape

from twaa_uwb_localization.records import FixStatus
from twaa_uwb_localization.site import Site
from twaa_uwb_localization.view.scene import SHOWN_FOR, UNHEARD, Moment, Pose, Verdict, worst
from twaa_uwb_localization.view.shapes import GREY, HEALTH_COLOURS, RED, STATUS_COLOURS, Colour

MOST_ROWS, MOST_NOTICES = 200, 6
Row = tuple[Colour, str, str]


def notices(moment: Moment) -> str:
    lines = [*moment.notices, *(": ".join(one) for each in moment.checkups for one in each.findings.items())]
    return _table(((RED, "", line) for line in lines), MOST_NOTICES)


def bodies(site: Site, moment: Moment) -> str:
    names = {**site.bodies, **dict.fromkeys(sorted(moment.asleep)), **moment.poses}
    rows = [_body(name, moment.poses.get(name), name in moment.asleep) for name in names] or [
        (GREY, "", "no tag heard yet")
    ]
    return _table(rows, MOST_ROWS)


def anchors(site: Site, moment: Moment) -> str:
    verdicts = dict.fromkeys(site.anchors, Verdict(UNHEARD, "not judged")) | worst(moment.checkups)
    return _table(
        ((HEALTH_COLOURS[rank], name, words) for name, (rank, words) in verdicts.items()), MOST_ROWS
    )


def _body(name: str, pose: Pose | None, is_asleep: bool) -> Row:
    absent = "asleep" if is_asleep else "no position"
    if pose is None:
        return GREY, name, absent
    if pose.age > SHOWN_FOR:
        return GREY, name, f"{absent} for {pose.age:.0f} s"
    sigma = math.sqrt(max(pose.covariance[0, 0] + pose.covariance[1, 1], 0.0))
    status = {each.value: each.name for each in FixStatus}.get(pose.status, "unknown").lower()
    words = "{}: {:.2f}, {:.2f}, {:.2f} ±\xa0{:.2f}\xa0m".format(
        status.replace("_", " "), *pose.position, sigma
    )
    return STATUS_COLOURS.get(pose.status, GREY), name, words


def _table(rows: Iterable[Row], most: int) -> str:
    listed = list(rows)
    if len(listed) > most:
        listed = [*listed[:most], (GREY, "", f"and {len(listed) - most} more")]
    lines = "".join(
        f'<div><span style="color:rgb({255 * r:.0f},{255 * g:.0f},{255 * b:.0f})">●</span> '
        f"<b><bdi>{escape(name)}</bdi></b> {escape(words)}</div>"
        for (r, g, b), name, words in listed
    )
    style = "font-size:13px;padding:0 0.8em 0.4em;overflow-wrap:anywhere;font-variant-numeric:tabular-nums"
    return f'<div style="{style}">{lines}</div>' if lines else ""
