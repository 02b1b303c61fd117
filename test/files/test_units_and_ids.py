"""Columns of units, and ids that could be taken for something else."""

import pytest

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.feed import check_ids
from twaa_uwb_localization.files.logs.ranges import read_ranges
from twaa_uwb_localization.files.site import read_site
from twaa_uwb_localization.records import Run
from twaa_uwb_localization.site import Beacon, Site


@pytest.fixture
def run(tmp_path):
    def run(text, anchors=""):
        (tmp_path / "log.csv").write_text(text)
        site = Site(dict.fromkeys(anchors.split(), Beacon((0, 0, 0))), {}).with_bodies([])
        return Run(site, read_ranges(tmp_path / "log.csv", site))

    return run


@pytest.mark.parametrize(
    ("text", "metres"),
    [
        ("time,anchor,range,unit\n1,A0,10,ft\n2,A0,10,Feet\n3,A0,10,\n", 3.048),
        ("time,anchor,distance,Distance Unit,time_unit\n1000,A0,250,cm,ms\n", 2.5),
        ("time,A0,A1,A2,units\n1,2500,2500,2500,mm\n", 2.5),
        ('{"time": 1, "anchor": "A0", "range": 250, "unit": "cm"}\n', 2.5),
        ("time,anchor,range,unit\n1,A0,2.5,U7\n", 2.5),
        ("time,anchor,range_cm,unit\n1,A0,250,alpha\n", 2.5),
    ],
)
def test_a_column_of_units_is_obeyed(run, text, metres):
    ranges = run(text).ranges
    assert ranges.range == pytest.approx(metres) and ranges.time[0] == 1


def test_so_it_is_for_anchors(tmp_path):
    (tmp_path / "a.csv").write_text("id,x,y,z,unit\nA0,100,200,300,cm\n")
    assert read_site(tmp_path / "a.csv").anchors["A0"].position == pytest.approx((1, 2, 3))


def heard(anchors):
    return "time,anchor,range\n" + "".join(f"1,{name},2.5\n" for name in anchors.split())


@pytest.mark.parametrize(
    ("text", "anchors", "message"),
    [
        ("time,anchor,range,unit\n1,A0,10,ft\n2,A0,3,m\n", "", "says m, but range is also in ft"),
        ("time,anchor,range_m,unit\n1,A0,10,ft\n", "", "says ft, but range is also in m"),
        ("time,anchor,range,unit\n1,A0,10,yd\n", "", "says 'yd', which cannot"),
        (heard("A1 A2 A3"), "A0 A1 A2", "numbered from 1 where the site's start at 0"),
        (heard("00 01 02"), "01 02 03", "numbered from 0 where the site's start at 1"),
        ("time,A1,A2,A3\n1,2,2,2\n", "A0 A1 A2", "columns from 1.*--fields A0=A1"),
        ("time,A0,A1,A2\n1,2,2,2\n", "A1 A2 A3", "columns from 0.*--fields A1=A0"),
        ("Halle;;\nZeit;Anker;Weite\n0,1;A0;7,2\n0,2;A1;6,7\n", "A0 A1", "header is Zeit, Anker, Weite;"),
        ("Zeit,Anker,Weite\n100,1,7219\n200,2,6774\n", "1 2", "header is Zeit, Anker, Weite;"),
        ("0.1,A0,7.2\n0.2,A1,6.7\n", "A0 A1", "has no header"),
    ],
)
def test_a_doubt_is_named(run, text, anchors, message):
    with pytest.raises(InputError, match=message):
        check_ids(run(text, anchors))


@pytest.mark.parametrize("anchors", ["A0 A1 A2 A3", "A1 A2 A4", "A1 A2 door"])
def test_other_unknown_anchors_are_only_skipped(run, anchors, caplog):
    check_ids(run(heard(anchors), "A0 A1 A2"))
    assert "skipping ranges" in caplog.text and "numbered" not in caplog.text
