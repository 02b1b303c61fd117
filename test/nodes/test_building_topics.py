"""A site with maps, floors and zones, through the nodes and into a bag."""

import json

import numpy as np
import pytest
from nav_msgs.msg import OccupancyGrid
from node_support import PATIENT, round_at, write_site, yaw_of
from std_msgs.msg import String
from twaa_uwb_localization.msg import Fix, Ranges
from visualization_msgs.msg import MarkerArray

from twaa_uwb_localization.files.maps import write_map
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.files.site import read_site
from twaa_uwb_localization.nodes.base import qos
from twaa_uwb_localization.site import Map

BUILDING = """\
height: [0.5, 1.2]
floors: {cellar: {level: -3, map: plan.yaml}, ground: {level: 0}}
zones:
  west: [[0, 0], [3, 0], [3, 5], [0, 5]]
  küche: [[3, 0], [6, 0], [6, 5], [3, 5]]
  store: {floor: cellar, polygon: [[0, 4], [1, 4], [1, 5]]}
"""


def test_zones_go_out_live_and_the_bag_needs_no_other_file(graph, tmp_path):
    site, bag = write_site(tmp_path), tmp_path / "bag"
    site.write_text(site.read_text() + BUILDING, encoding="utf-8")
    write_map(tmp_path / "plan.yaml", Map(np.int8([[0, 100, -1], [0, 0, 50]]), 0.5, (1, 2, 0.5)))
    nodes = [
        graph.start("solver_node", site=site, **PATIENT),
        graph.start("recorder_node", site=site, bag=bag),
    ]
    events, fixes = graph.listen(String, "zone_events"), graph.listen(Fix, "robot/fix")
    ranges = graph.publisher(Ranges, "ranges_corrected", subscribers=2)
    graph.wait_until_ready(lambda: {"/solver_node", "/recorder_node"})
    for step in range(40):
        ranges.publish(round_at(100 + step / 10, (1.03 + step / 10, 1.5, 0.8)))
    graph.wait(lambda: len(fixes) == 40 and len(events) == 3)
    told = [json.loads(event.data) for event in events]
    assert [(one["event"], one["zone"]) for one in told] == [
        ("enter", "west"),
        ("exit", "west"),
        ("enter", "küche"),
    ]
    assert told[2]["time"] == pytest.approx(101.97, abs=0.15) and told[2]["body"] == "robot"
    assert (fixes[5].zone, fixes[-1].zone) == ("west", "küche")
    for node in nodes:
        graph.stop(node)

    stated = read_site(site)
    for file in [site, *tmp_path.glob("plan.*")]:
        file.unlink()
    run = read_run(bag, outputs=True)
    assert run.site == stated and run.outputs.fixes["robot"].zone[5] == "west"

    graph.start("marker_node", site=bag)
    grids = graph.listen(OccupancyGrid, "floor_0/map", qos.LATCHED)
    pictures = graph.listen(MarkerArray, "zone_markers", qos.LATCHED)
    graph.wait(lambda: grids and pictures)
    info = grids[0].info
    assert list(grids[0].data) == [0, 100, -1, 0, 0, 50] and (info.width, info.resolution) == (3, 0.5)
    assert (info.origin.position.z, yaw_of(info.origin.orientation)) == pytest.approx((-3, 0.5))
    assert [each.text for each in pictures[0].markers if each.text] == list(stated.zones)
