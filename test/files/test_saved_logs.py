"""Other people's tables and logs, through `read_run` and the commands."""

import numpy as np
import pytest
from device_samples import WITH_RANGES, cases
from saved_support import (
    ANCHORS,
    BARE_SITE,
    CLEAN,
    LEC,
    MILLIS,
    PLACE,
    SITE,
    TIMES,
    assert_clean,
    long,
    wide,
)

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.logs.positions import read_positions
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.files.site import read_draft, read_site, write_site
from twaa_uwb_localization.files.tables import rows


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        (long("time,anchor,distance", "{s},{anchor},{m}"), {}),
        (long("tag_id,time_ms,anchor_id,distance_mm", "T7,{ms:.0f},{anchor},{mm:.0f}"), {}),
        (long("t,anchorId,Dist [mm]\nms,,", "{ms:.0f},{anchor},{mm:.0f}"), {"time_unit": "ms"}),
        (long("time,anchor,range,range_mm", "{s},{anchor},{m},0"), {}),
        (MILLIS, {"time_unit": "ms"}),
        (long("time,anchor,range", "{s},{anchor},{mm:.0f}"), {"range_unit": "mm"}),
        (
            long("Uhr,Anker,range,d (mm)", "{s},{anchor},0,{mm:.0f}"),
            {"fields": "time=Uhr, anchor=anker,range=d"},
        ),
        (wide("Time log of hall 2\ntime,7B00,7B01,7B02,7B03"), {}),
        (wide("time,range_7b00_cm,7B01 (cm),dist_7B02 [cm],7B03_cm", 100), {}),
        (wide("at,a,b,c,d"), {"fields": "time=at,7B00=a,7B01=b,7B02=c,7B03=d"}),
        (wide("time,7B00,7B01,7B02,7B03", 1 / 0.3048, decimals=9), {"range_unit": "ft"}),
        (wide("time,7B00,7B01,7B02,7B03", 1 / 0.0254, decimals=9), {"range_unit": "inch"}),
        (long("# time anchor range", "{s} {anchor} {m}"), {}),
        (long("# time anchor range", "7 {s} {anchor} {m}"), {}),
        (CLEAN + "53.000,T7,7B", {}),
        (CLEAN + "53.000,T7,7B00,4.", {}),
        (CLEAN + '53.000,"T' + "\0" * 20_000, {}),
        (CLEAN.rstrip(), {}),
        (f"```csv\n{CLEAN}```\n", {}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_table_gives_the_clean_ranges(read, text, choices):
    assert_clean(read(text, **choices).ranges)


def test_an_id_saved_as_a_float_is_the_sites(read, folder):
    (folder / "site.yaml").write_text(SITE.replace("7B00", "12"))
    assert read("time,anchor,range\n1,12.0,3\n1,13.0,3\n").ranges.anchors == ("12", "13.0")


def test_blocks_join_without_a_seam(read, monkeypatch):
    monkeypatch.setattr(rows, "_BLOCK", 70)
    assert_clean(read(CLEAN.replace("52.500,T7,7B00", "# a pause\n\n52.500,T7,7B00")).ranges)
    with pytest.raises(InputError, match="line 42: range 'far'"):
        read(CLEAN + "53,T7,7B00,far\n")


def test_an_empty_cell_of_a_wide_table_is_no_range(read):
    log = read("time,tag,7B01,7B00\n1.5,T7,,2\n1.6,T8,3,4\n").ranges
    assert [(log.tags[t], log.anchors[a]) for t, a in zip(log.tag, log.anchor, strict=True)] == [
        ("T7", "7B00"),
        ("T8", "7B00"),
        ("T8", "7B01"),
    ]
    assert log.range.tolist() == [2, 4, 3]


@pytest.mark.parametrize(
    ("text", "choices", "message"),
    [
        (MILLIS, {}, "milliseconds, give --time-unit ms"),
        (MILLIS.replace(",T7", ".25,T7"), {}, "milliseconds, give --time-unit ms"),
        (MILLIS.replace(",T7", "000,T7"), {}, "microseconds, give --time-unit us"),
        (MILLIS.replace("\n5", "\n17000000005").replace(",T7", "000000,T7"), {}, "give --time-unit ns"),
        (CLEAN.replace("range", "range_cm"), {"range_unit": "mm"}, "is in cm, but --range-unit says mm"),
        (CLEAN.replace("anchor", "mast"), {}, "no column 'anchor': its header is time, tag, mast.*--fields"),
        (CLEAN, {"fields": "range=dis"}, "no column 'dis'"),
        (CLEAN, {"fields": "rang=range"}, "no use for the field 'rang'"),
        (CLEAN, {"fields": "range"}, "must look like time=A"),
        (CLEAN, {"namespace": "a"}, "--namespace is for bags"),
        (CLEAN, {"receive_times": True}, "--receive-times is for bags"),
        (CLEAN, {"log_rate": 5}, "--log-rate is for a terminal log"),
        (CLEAN, {"device": "dwm1001"}, "holds no dwm1001 ranges"),
        (LEC + "\n", {"device": "dwm1001", "range_unit": "m"}, "--range-unit has no use with --device"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_doubt_is_named(read, text, choices, message):
    with pytest.raises(InputError, match=message):
        read(text, **choices)


@pytest.mark.parametrize(("period", "start"), [(10, 0), (60, 0), (300, 1.7e9)])
def test_a_slow_tag_stays_in_seconds(read, period, start):
    times = start + period * np.arange(10.0)
    assert_clean(read(long("time,tag,anchor,range", times=times)).ranges, times)


def test_files_beside_the_ranges_take_their_time_unit_only_if_they_then_line_up(folder):
    (folder / "ranges.csv").write_text(MILLIS)
    (folder / "truth.tum").write_text("52 1 2 3\n53 1 2 3\n")
    (folder / "imu.csv").write_text(
        "time,ax (g),ay,az,gx_deg_s,gy,gz\n52000,1,0,0,180,0,0\n52900,0,0,0,0,0,0\n"
    )
    run = read_run(folder, time_unit="ms")
    assert run.truth["robot"].time.tolist() == [52, 53]
    imu = run.imu["robot"]
    np.testing.assert_allclose(
        [*imu.time, imu.acceleration[0, 0], imu.angular_rate[0, 0]], [52, 52.9, 9.80665, np.pi]
    )


def test_a_terminal_log_without_times_says_what_it_assumes(read, caplog):
    text = "dwm> lec\r\n" + (LEC + "\r\n") * 10 + LEC[:-2]
    assert_clean(read(text, device="dwm1001").ranges, TIMES - 52)
    assert "assuming 10 rounds a second" in caplog.text
    assert_clean(read(text, device="dwm1001", log_rate=2).ranges, np.arange(10) / 2)


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        (["[1970-01-02 00:00:01.250] ", "[1970-01-02 00:00:01.500] "], [86401.25, 86401.5]),
        (["23:59:59.900 -> ", "00:00:00.100 -> "], [86399.9, 86400.1]),
        (["1700000000.250000 ", "1700000001.000000 "], [1700000000.25, 1700000001]),
    ],
)
def test_a_terminals_own_times_are_used(read, stamps, times):
    assert_clean(read("".join(f"{stamp}{LEC}\n" for stamp in stamps), device="dwm1001").ranges, times)


@pytest.mark.parametrize(("device", "sample"), cases(WITH_RANGES), ids=lambda value: str(value)[:12])
def test_every_devices_output_can_be_saved_and_read(tmp_path, device, sample):
    record, report = sample
    (tmp_path / "saved").write_bytes(record * 3)
    log = read_run(tmp_path / "saved", device=device, site_needed=False).ranges
    assert log.range.tolist() == [reading.range for reading in report.readings] * 3
    assert sorted(set(log.time)) == [0, 0.1, 0.2]


@pytest.mark.parametrize("name", ["anchors.csv", "site.yaml"])
def test_each_tag_is_a_body_where_the_site_names_none(folder, name):
    table = "ID;X;Y;Z (cm)\n" + "".join(f"{id};{x};{y};{z * 100}\n" for id, (x, y, z) in ANCHORS.items())
    (folder / "site.yaml").unlink()
    (folder / name).write_text(table if name == "anchors.csv" else BARE_SITE)
    (folder / "ranges.csv").write_text(CLEAN + CLEAN.replace("T7", "T8") + "52,7B00,7B01,7.7\n")
    site = read_run(folder).site
    assert {name: list(body.tags) for name, body in site.bodies.items()} == {"T7": ["T7"], "T8": ["T8"]}
    np.testing.assert_allclose([anchor.position for anchor in site.anchors.values()], list(ANCHORS.values()))
    assert main(["locate", str(folder), "--out", str(folder / "out.csv")]) == 0
    np.testing.assert_allclose(read_positions(folder / "out.csv")["T8"].position[-1], PLACE, atol=0.1)


def test_only_a_survey_takes_an_anchor_without_a_place_or_no_site(folder, read):
    (folder / "site.yaml").write_text(SITE.replace("[0, 0, 2.4]", "{height: 2.5}"))
    write_site(folder / "site.yaml", read_draft(folder / "site.yaml"))
    position = read_run(folder, site_needed=False).site.anchors["7B00"].position
    np.testing.assert_array_equal(position, [np.nan, np.nan, 2.5])
    for reader, path in ((read_run, folder), (read_site, folder / "site.yaml")):
        with pytest.raises(InputError, match="'7B00' has no position yet; find it with `twaa-uwb survey`"):
            reader(path)
    run = read(CLEAN + "53,7B00,7B01,7.7\n", site=None, site_needed=False)
    assert (run.site.anchors, list(run.site.bodies), run.ranges.tags) == ({}, ["T7"], ("T7", "7B00"))
    assert read(wide("time,A,B (m),C_m,D"), site=None, site_needed=False).ranges.anchors == tuple("ABCD")


@pytest.mark.parametrize("ranges", [CLEAN, wide("time,7B00,7B01,7B02,7B03")], ids=["long", "wide"])
def test_evaluate_takes_a_truth_of_positions_alone(folder, ranges, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "ranges.csv").write_text(ranges)
    (folder / "truth.csv").write_text("time,x,y,z\n" + "".join(f"{time},2.6,3.3,1.5\n" for time in TIMES))
    assert read_run(folder).truth["robot"].orientation.tolist() == [[0, 0, 0, 1]] * 10
    assert (
        main(["evaluate", "ranges.csv", "--site", "site.yaml", "--truth", "truth.csv", "--method", "ls"]) == 0
    )
    (row,) = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("robot")]
    assert float(row[row.index("m") - 1]) == pytest.approx(0.5, abs=0.03)
    with pytest.raises(InputError, match="holds positions only"):
        read_run(folder, orientation=folder / "truth.csv")


@pytest.mark.parametrize("kind", ["odometry", "truth", "orientation"])
@pytest.mark.parametrize(
    ("text", "height"),
    [
        ("time,x,y,yaw\n52,1,2,0\n53,3,4,1.5707963\n", 0),
        ("# t x y theta\n52 1 2 0\n53 3 4 1.5707963\n", 0),
        ("Yaw (deg);time;x;y;z\n0;52;1;2;0,5\n90;53;3;4;0,5\n", 0.5),
    ],
)
def test_poses_may_have_a_yaw_for_a_quaternion(folder, kind, text, height, caplog):
    (folder / f"{kind}.csv").write_text(text)
    poses = getattr(read_run(folder), kind)["robot"]
    assert poses.position.tolist() == [[1, 2, height], [3, 4, height]]
    np.testing.assert_allclose(poses.orientation, [[0, 0, 0, 1], [0, 0, 0.5**0.5, 0.5**0.5]], atol=1e-6)
    assert ("heights are taken as 0" in caplog.text) == (kind == "truth" and not height)


def test_a_yaw_may_count_turns_but_not_unstated_degrees(folder):
    def odometry(yaws):
        rows = (f"{time},1,2,{yaw}\n" for time, yaw in zip(TIMES, yaws, strict=True))
        (folder / "odometry.csv").write_text("time,x,y,yaw\n" + "".join(rows))
        return read_run(folder).odometry["robot"]

    assert odometry(40 + np.arange(10) / 10).orientation[0, 2] == pytest.approx(np.sin(20))
    with pytest.raises(InputError, match=r"head it `yaw \(deg\)`"):
        odometry(40 + 3 * np.arange(10))


def test_an_imu_file_with_the_euroc_header_is_read(folder):
    names = [f"w_RS_S_{axis} [rad s^-1]" for axis in "xyz"] + [f"a_RS_S_{axis} [m s^-2]" for axis in "xyz"]
    (folder / "imu.csv").write_text(f"#timestamp [ns],{','.join(names)}\n52500000000,0.1,0.2,0.3,1,2,9.8\n")
    imu = read_run(folder).imu["robot"]
    assert [*imu.time, *imu.acceleration[0], *imu.angular_rate[0]] == [52.5, 1, 2, 9.8, 0.1, 0.2, 0.3]


def test_the_remedy_for_an_imu_files_other_names_works(folder, capsys):
    command = ["locate", str(folder), "--out", str(folder / "out.csv")]
    fields = "time=A,ax=B,ay=C,az=D,gx=E,gy=F,gz=G"
    assert main([*command, "--imu-fields", fields]) == 1
    assert "--imu-fields names the columns of an IMU file, and none is read" in capsys.readouterr().err
    (folder / "imu.csv").write_text("A,E,F,G,B,C,D (g)\n52.5,0.1,0.2,0.3,1,2,1\n")
    assert main(command) == 1
    assert f"--imu-fields, as in {fields}" in capsys.readouterr().err
    assert main([*command, "--imu-fields", fields]) == 0
    imu = read_run(folder, imu_fields=fields).imu["robot"]
    assert [*imu.acceleration[0], *imu.angular_rate[0]] == [1, 2, 9.80665, 0.1, 0.2, 0.3]
