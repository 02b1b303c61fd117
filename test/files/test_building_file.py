"""A site file's maps, floors, zones and origin."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.maps import read_map, write_map
from twaa_uwb_localization.files.run import read_run, write_run
from twaa_uwb_localization.files.site import format_site, parse_site, read_site, write_site
from twaa_uwb_localization.site import Map, Origin, Zone

MAP = "image: plan.pgm\nresolution: 0.05\norigin: [-1.5, 2, 0.5]\noccupied_thresh: 0.8\nfree_thresh: 0.1\n"
GREYS = [0, 40, 128, 205, 254]
SITE = """\
anchors: {A: [0, 0, 2]}
origin: {latitude: 48.1173, longitude: 11.5167, yaw: 0.5}
floors:
  1: {level: 3.4, map: maps/plan.yaml}
  ground: {level: 0}
zones:
  kitchen: {floor: 1, polygon: [[0, 0], [6, 0], [6, 9], [0, 9]]}
  lift: [[7, 0], [8, 0], [8, 1], [7, 0]]
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/plan.pgm").write_bytes(b"P5\n5 2\n255\n" + bytes(5 * [0] + GREYS))
    (tmp_path / "maps/plan.yaml").write_text(MAP)
    (tmp_path / "site.yaml").write_text(SITE)
    return tmp_path


@pytest.mark.parametrize(
    ("keys", "cells"),
    [
        ("", [100, 100, -1, -1, 0]),
        ("negate: true", [0, -1, -1, 100, 100]),
        ("mode: Scale", [100, 100, 57, 14, 0]),
        ("mode: raw\nnegate: 1", [0, 40, -1, -1, -1]),
    ],
)
def test_the_modes_of_a_map(folder, keys, cells):
    (folder / "maps/plan.yaml").write_text(MAP + keys)
    plan = read_map(folder / "maps/plan.yaml")
    assert plan.cells[0].tolist() == cells  # the image's last row
    assert (plan.resolution, plan.origin) == (0.05, (-1.5, 2, 0.5))
    write_map(folder / "copy.yaml", plan)
    assert read_map(folder / "copy.yaml") == plan


@pytest.mark.parametrize(
    ("pixels", "cells"),
    [
        (np.uint8([[[0, 0, 0, 255], [0, 0, 0, 254], [255, 255, 255, 0]]]), [100, -1, -1]),
        (np.uint8([[[0, 0, 255], [255, 0, 0], [255, 255, 100]]]), [100, -1, 0]),  # by luma
        (np.uint16([[1000, 30000, 65000]]), [100, -1, 0]),
        (np.array([[False, True]]), [100, 0]),
    ],
)
def test_the_kinds_of_image(folder, pixels, cells):
    Image.fromarray(pixels).save(folder / "maps/plan.pgm", "PNG")
    assert read_map(folder / "maps/plan.yaml").cells.tolist() == [cells]


def test_a_building_is_read(folder):
    site = read_site(folder / "site.yaml")
    assert [(name, floor.level) for name, floor in site.floors.items()] == [("ground", 0), ("1", 3.4)]
    assert site.floors["1"].map.cells.shape == (2, 5) and not site.floors["ground"].map
    assert site.zones["kitchen"] == Zone(((0, 0), (6, 0), (6, 9), (0, 9)), "1")
    assert site.zones["lift"].floor is None
    assert site.origin == Origin(48.1173, 11.5167, 0, 0.5)


def test_a_site_written_elsewhere_finds_its_maps(folder):
    site = read_site(folder / "site.yaml")
    write_site(folder / "out/site.yaml", site)
    assert "../maps/plan.yaml" in (folder / "out/site.yaml").read_text()
    assert read_site(folder / "out/site.yaml") == site
    moved = replace(site, floors={}, zones={}, map=replace(site.floors["1"].map, origin=(1, 0, 0)))
    write_site(folder / "out/site.yaml", moved)
    assert read_site(folder / "out/site.yaml") == moved != site


def test_a_run_and_a_text_need_no_other_file(folder):
    (folder / "ranges.csv").write_text("time,anchor,range\n0,A,1\n1,A,1\n")
    run = read_run(folder)
    write_run(folder / "copy", run)
    shutil.rmtree(folder / "maps")
    assert read_run(folder / "copy").site == parse_site(format_site(run.site)) == run.site
    noisy = Map(np.random.default_rng(0).integers(0, 100, (1400, 1400), np.int8), 0.05, (0, 0, 0))
    large = replace(run.site, floors={}, zones={}, map=noisy)
    assert len(text := format_site(large)) > 2_000_000 and parse_site(text) == large
    with pytest.raises(InputError, match="only a site file can name a file"):
        parse_site(SITE)


@pytest.mark.parametrize(
    ("level", "z", "yaw", "words"),
    [
        (3.4, 6, 3.14, ""),
        (1, 6, 0, "no anchor is on floor 'ground'"),
        (340, 6, 0, "no anchor is on floor '1'"),
        (3.4, 2.6, 0, "no anchor is on floor '1'"),
        (3.4, 6, 90, "yaw is in radians, and 90 is over a turn"),
    ],
)
def test_a_likely_slip_gets_a_notice(folder, caplog, level, z, yaw, words):
    (folder / "site.yaml").write_text(SITE.replace("3.4", str(level)).replace("2]}", f"2], B: [1, 0, {z}]}}"))
    (folder / "maps/plan.yaml").write_text(MAP.replace("0.5]", f"{yaw}]"))
    read_site(folder / "site.yaml")
    assert len(caplog.messages) == bool(words) and words in caplog.text


def test_a_map_that_the_site_does_not_name_is_left_alone(folder):
    (folder / "ranges.csv").write_text("time,anchor,range\n0,A,1\n1,A,1\n")
    (folder / "site.yaml").write_text("anchors: {A: [0, 0, 2]}")
    (folder / "map.yaml").write_text(MAP.replace("plan", "maps/plan"))
    assert read_run(folder).site.map is None
    with pytest.raises(InputError, match="a Nav2 map, not a site file"):
        read_site(folder / "map.yaml")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("site.yaml", "plan.yaml", "gone.yaml", "line 4: cannot read .*gone.yaml: No such file"),
        ("site.yaml", "plan.yaml", "plan.pgm", "bare image"),
        ("site.yaml", "3.4", "0.0", "floors '1' and 'ground' are both at level 0"),
        ("site.yaml", "level: 0", "", "floor 'ground' has no level"),
        ("site.yaml", "{level: 0}", "0", "floor 'ground' must look like {level: "),
        ("site.yaml", "floor: 1", "floor: 2", "line 7: .* on floor '2', but the site's floors are ground, 1"),
        ("site.yaml", "[6, 9], [0, 9]", "[0, 9], [6, 9]", r"'kitchen' crosses itself at \[3, 4.5\]"),
        ("site.yaml", "[8, 1]", "[9, 0]", "'lift' has no area"),
        ("site.yaml", ", [8, 1], [7, 0]", "", "3 or more corners"),
        ("site.yaml", "floors:", "map: maps/plan.yaml\nfloors:", "`map` or `floors`, not both"),
        ("site.yaml", "48.1173", "480", "latitude is not a number within"),
        ("site.yaml", "yaw: 0.5", "yaw: 90", "yaw is in radians"),
        ("maps/plan.yaml", "plan.pgm", "gone.pgm", "cannot read .*gone.pgm"),
        ("maps/plan.yaml", "plan.pgm", "plan.yaml", "not a whole image"),
        ("maps/plan.yaml", "resolution", "scale", "states no resolution"),
        ("maps/plan.yaml", "0.05", "0,05", "resolution must be a number"),
        ("maps/plan.yaml", "0.8", "80", "occupied_thresh must be a number from 0 to 1"),
        ("maps/plan.yaml", "image", "mode: binary\nimage", "mode must be"),
        ("maps/plan.pgm", "5 2", "5 3", "not a whole image"),
        ("maps/plan.pgm", "5 2", "9000 9000", "9000 x 9000 cells, and the limit"),
        ("maps/plan.pgm", "5 2", "30000 30000", "has over 64,000,000 pixels"),
    ],
)
def test_a_fault_is_named(folder, file, old, new, message):
    (folder / file).write_bytes((folder / file).read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(InputError, match=message):
        read_site(folder / "site.yaml")


def test_a_map_of_too_large_an_area_is_refused_before_its_pixels_are_read(folder):
    (folder / "maps/plan.pgm").write_text("P5\n4000 2000\n255\n")
    (folder / "maps/plan.yaml").write_text(MAP.replace("0.05", "5"))
    with pytest.raises(InputError, match="covers 20000 x 10000 m"):
        read_site(folder / "site.yaml")
