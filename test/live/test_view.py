"""The page in a real browser."""

import io
import json
import re
import time
from dataclasses import replace

import numpy as np
from fake_devices import Cable
from live_support import ANCHORS, Command, carried, site_text
from PIL import Image
from scipy.ndimage import binary_erosion

from twaa_uwb_localization.files.site import parse_site, write_site
from twaa_uwb_localization.site import Floor, Map

MARKUP = "<img/src=x/onerror=document.title=1>*a*"


def spot(tab, is_wanted, width=560):
    """The middle of the pixels of one colour, left of the panel and below the browser's notice."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        pixels = np.asarray(Image.open(io.BytesIO(tab.screenshot())).convert("RGB"), int)[160:, :width]
        if len(found := np.argwhere(is_wanted(*pixels.transpose(2, 0, 1)))) > 10:
            return found.mean(axis=0)[::-1]
    raise AssertionError("nothing of that colour is drawn")


def green(r, g, b):
    return (g > r + 40) & (g > b + 15)


def test_a_run_with_its_slider_its_plan_and_markup_for_ids(tab, tmp_path):
    body = {"height": [0.9, 1.1], "tags": {"T0": {"position": [0, 0, 0]}}}
    site = site_text(f"bodies: {json.dumps({MARKUP: body})}").replace(
        "{", '{"<i>A</i>": {position: [3, 5, 2]}, ', 1
    )
    (tmp_path / "site.yaml").write_text(site)
    rows = [
        f"{t},T0,{name},{np.linalg.norm(np.subtract(at, (1 + t / 2, 1, 1)))}"
        for t in np.arange(101) / 10
        for name, at in ANCHORS.items()
    ]
    (tmp_path / "ranges.csv").write_text("\n".join(["time,tag,anchor,range", *rows]))
    plan = np.full((50, 70, 3), 255, np.uint8)
    plan[40:, 60:] = (255, 255, 0)  # a square metre in the lower right corner
    Image.fromarray(plan).save(tmp_path / "plan.png")

    words = ["--trail", 0, "--floor-plan", tmp_path / "plan.png", "--floor-scale", 0.1]
    with Command("view", tmp_path, "--address", "127.0.0.1:0", *words) as view:
        tab.goto(url := view.url())
        tab.get_by_text(re.compile(r"ok: (5\.9|6\.0)")).wait_for()
        end, corner = spot(tab, green), spot(tab, lambda r, g, b: (abs(r - g) < 20) & (g > b + 90))
        tab.get_by_role("slider").press("Home")
        tab.get_by_text(re.compile(r": (0\.9|1\.0)\d, ")).wait_for()
        metre = (end - spot(tab, green)) / 5
        assert metre[0] > 40 and abs(metre[1]) < 2
        np.testing.assert_allclose((corner - end) / metre[0], (0.5, 0.5), atol=0.15)

        text = tab.inner_text("body")
        assert MARKUP in text and "<i>A</i> not heard" in text and "1A01 fine" in text
        assert tab.title() != "1" and not tab.locator("img[src^=x], bdi > *").count()
        assert not tab.locator(".tabler-icon-share").count() and tab.locator(".tabler-icon").count()

        tab.set_viewport_size({"width": 390, "height": 780})
        tab.get_by_role("button", name="3D").click()
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390
        assert all(each.removeprefix("blob:").startswith((url, "data:")) for each in tab.fetched)
        assert view.interrupt() == 0 and not view.out and len(view.err) == 1


def test_the_sites_maps_are_drawn_and_an_upper_one_hides_nothing(tab, tmp_path):
    floors = {}
    for level, columns in ((0, slice(0, 10)), (3, slice(60, 70))):
        cells = np.zeros((50, 70), np.int8)
        cells[20:30, columns] = 100
        floors[f"level {level}"] = Floor(level, Map(cells, 0.1, (0, 0, 0)))
    write_site(tmp_path / "site.yaml", replace(parse_site(site_text()), floors=floors))
    (tmp_path / "external.csv").write_text("time,x,y,z\n" + "".join(f"{t / 10},3,1,1\n" for t in range(30)))

    def dark(r, g, b):
        return binary_erosion(r + g + b < 450, iterations=8)

    with Command("view", tmp_path, "--address", "127.0.0.1:0") as view:
        tab.goto(view.url())
        tab.get_by_text(re.compile(r"ok: 3\.0")).wait_for()
        assert any(250 < spot(tab, dark)[0] < 330 for _ in range(20))  # midway between the two
        tab.get_by_text("Layers").click()
        tab.get_by_label("Map level 3").click()
        assert any(spot(tab, dark)[0] < 150 for _ in range(20))


def test_external_positions_are_in_sight_with_no_anchors(tab, tmp_path):
    rows = "".join(f"{t},{300 + t / 2},-200,1\n" for t in np.arange(101) / 10)
    (tmp_path / "external.csv").write_text("time,x,y,z\n" + rows)
    with Command("view", tmp_path, "--address", "127.0.0.1:0") as view:
        tab.goto(view.url())
        tab.get_by_text(re.compile(r"ok: 30(4\.9|5\.0)")).wait_for()
        assert 100 < spot(tab, green)[0] < 500


def test_track_shows_its_tag_and_a_pulled_cable(tab, tmp_path):
    cable = Cable(tmp_path / "tty")
    (tmp_path / "site.yaml").write_text(site_text())
    words = ["--device", "dwm1001", "--port", cable.path, "--site", tmp_path / "site.yaml", "--view"]
    with Command("track", *words) as track:
        with carried(cable, lambda _: (2.05, 1.05, 1.0), rate=5):
            assert track.url().startswith("http://127.0.0.1:")
            tab.goto(track.url())
            tab.get_by_text(re.compile(r"cart ok: 2\.0\d, 1\.0")).wait_for()
        tab.get_by_text("plug the device in").wait_for()
        tab.get_by_text("no position for").wait_for()
        assert track.interrupt() == 0 and track.fixes  # standard output holds nothing else
