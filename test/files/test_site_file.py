import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.site import format_site, parse_site, read_site, write_site
from twaa_uwb_localization.site import Beacon, Body, Mount, Site

TEXT = """\
anchors:
  A0: {position: [0, 0, 2.5]}
bodies:
  robot:
    height: [0.0, 2.0]
    tags:
      T0: {position: [0.1, 0, 0.3]}
"""
SITE = Site({"A0": Beacon((0, 0, 2.5))}, {"robot": Body({"T0": Mount((0.1, 0, 0.3))}, height=(0, 2))})


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        "# Lab 2\n---\n" + TEXT + "gateways:\n",
        TEXT.replace("anchors", "Anchors").replace("position", "POSITION"),
        TEXT.replace("{position: [0, 0, 2.5]}", "[0, 0, 25e-1]"),
        TEXT.replace("[0, 0, 2.5]", "[&zero '0', *zero, 2.5]"),
    ],
)
def test_spellings_of_one_site(tmp_path, text):
    (tmp_path / "site.yaml").write_bytes(text.encode())
    site = read_site(tmp_path / "site.yaml")
    assert site == SITE
    assert {type(number) for number in site.anchors["A0"].position} == {float}


@pytest.mark.parametrize(
    "name", ["1E05", "010", "4", "0x1F", "1_000", "no", "null", "1.10", "12:30", "2024-01-01"]
)
def test_ids_stay_as_typed(name):
    site = parse_site(TEXT.replace("A0", name).replace("T0", name))
    assert list(site.anchors) == list(site.body_of_tag()) == [name]
    assert parse_site(format_site(site)) == site


@given(st.text(min_size=1, max_size=200).filter(lambda name: name.isprintable() and name == name.strip()))
def test_any_id_survives_writing(name):
    site = Site({name: Beacon((1, 2, 3))}, {name: Body({name: Mount()})})
    assert parse_site(format_site(site)) == site


def test_every_field_survives_writing(tmp_path):
    mount = Mount((1, 2, 3), (0, 0, 0.6, 0.8))
    body = Body(
        {"T": mount}, "chassis", "world", (1, 1), mount, "/imu/data", "/imu/raw", (-math.inf, 2), (0, 1)
    )
    anchors = {"A": Beacon((500000.123456, 4e6, 1e-7), (0.1, 0.2, math.inf))}
    site = Site(anchors, {"cart": body, "other": Body({"U": Mount()})}, {"G": Beacon((3, 0, 1))}, "world")
    write_site(tmp_path / "site.yaml", site)
    assert read_site(tmp_path / "site.yaml") == site


def test_the_sites_height_is_that_of_each_body_that_states_none():
    text = "height: [0, 2]\nanchors: {A: [0, 0, 3]}\n"
    unlisted = parse_site(format_site(parse_site(text))).with_bodies(["T", "U"])
    assert [body.height for body in unlisted.bodies.values()] == [(0, 2), (0, 2)]
    site = parse_site(text + "bodies: {cart: {tags: {T: }}, drone: {tags: {U: }, height: [0, 9]}}")
    assert [body.height for body in site.bodies.values()] == [(0, 2), (0, 9)]
    assert parse_site(format_site(site)) == site
    assert format_site(site).count("[0.0, 2.0]") == 1  # so that one edit still changes them all
    with pytest.raises(InputError, match="line 1: the site's height must give the lower bound first"):
        parse_site(text.replace("0, 2", "2, 0"))


def test_several_bodies_do_not_share_a_default_frame():
    site = parse_site(TEXT + "  cart: {tags: {T1: }}\n")
    assert [body.frame for body in site.bodies.values()] == ["robot/base_link", "cart/base_link"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("height", "hieght", "line 5: unknown key 'hieght' in 'robot'; did you mean 'height'"),
        ("anchors", "beacons", "line 1: unknown key 'beacons'"),
        ("bodies:", "  A0: [1, 1, 1]\nbodies:", "line 3: 'A0' appears twice"),
        ("2.5]", "2,5]", r"line 2: the position of 'A0' must be \[x, y, z\], with points"),
        ("2.5]", "2.5m]", "'2.5m' in the position of 'A0' is not a number"),
        ("2.5]", "nan]", "'nan' in the position"),
        ("{position: [0, 0, 2.5]}", "", "line 2: 'A0' has no position"),
        ("[0.0, 2.0]", "[2, 0]", "lower bound first"),
        ("0.3]", "0.3], orientation: [0, 0, 90, 1]", "quaternion of 'T0' has length 90"),
        ("    height", "\theight", "line 5: not valid YAML: indent with spaces"),
        ("bodies:", "bodies:\n  cart: {tags: {T0: }}", "tag 'T0' is on both 'cart' and 'robot'"),
        ("  A0: {position: [0, 0, 2.5]}", "  - [0, 0, 2.5]", "anchors must hold `name: value` entries"),
        ("2.5]", "2.5\0]", "not valid YAML"),
        (TEXT, "", "is empty"),
    ],
)
def test_a_fault_is_named(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_site(TEXT.replace(old, new))


def test_limits():
    many = "".join(f"  A{number}: [0, 0, 0]\n" for number in range(1, 2001))
    aliases = "".join(f"  a{level}: &a{level} [{f'*a{level - 1},' * 9}]\n" for level in range(1, 30))
    for text, message in (
        (TEXT.replace("bodies:", many + "bodies:"), "2001 entries, and the limit is 2000"),
        (TEXT + "#" * 2_000_000, "at most 2,000,000 characters"),
        ("anchors: " + "[" * 20 + "]" * 20, "nested more than 12"),
        ("anchors: " + "[" * 100_000, "nest"),
        (TEXT + "gateways:\n  a0: &a0 [1, 1, 1]\n" + aliases, "position of 'a1' must be"),
        ("anchors: &self {A0: *self}\nbodies: *self", "unknown key 'A0'"),
    ):
        with pytest.raises(InputError, match=message):
            parse_site(text)
