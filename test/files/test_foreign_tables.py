"""Tables as other programs write them: their headers, numbers, units and missing columns."""

import json

import numpy as np
import pytest
from saved_support import ANCHORS, CLEAN, RANGES, TIMES, assert_clean, long, wide

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.correction.twr import METRES_PER_TICK, TICK
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.files.site import read_site

SPACED = wide("").replace(",", " ")
NAMES = "time 7B00 7B01 7B02 7B03"
GERMAN = str.maketrans(".,", ",.")
BY_ANCHOR = dict(zip(ANCHORS, RANGES.tolist(), strict=True))


def objects(make, between="\n"):
    return between.join(json.dumps(make(time)) for time in TIMES.tolist()) + "\n"


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        *((mark + NAMES + SPACED, {}) for mark in ("% ", "%", "%% ", "// ", "# Columns: ", "; ", "! ")),
        (f"% a walk\n% {NAMES}\n% s m m m m{SPACED}% the end\n", {}),
        ("% " + NAMES + wide(""), {}),
        (f"% the time and ranges to 7B00 7B01 7B02 7B03\n% {NAMES}" + SPACED, {}),
        (NAMES + SPACED.replace("\n5", " % ok\n5").replace(" % ok", "", 1), {}),
        (long("time anchor range", "{ms:.0f} ms {anchor} {mm:.0f} mm;"), {}),
        (long("| time | anchor | range |\n|---|---|--:|", "| {s} | {anchor} | {m} |"), {}),
        (long("time,anchor,range\n-,,-", "{s},{anchor},{m}"), {}),
        (long("time (min),id,range", "{s},{anchor},{m}", TIMES / 60), {}),
        (long("time;anchor;range", "{s:.1f};{anchor};{m:.3f}").replace("52.", "52,"), {}),
        (long("time_ms,anchor,range", "{ms:.3f},{anchor},{m:.3f}"), {}),
        (json.dumps([{"time": time} | BY_ANCHOR for time in TIMES.tolist()], indent=1), {}),
        (json.dumps({"rounds": [{"time": time} | BY_ANCHOR for time in TIMES.tolist()]}), {}),
        (objects(lambda time: {"t": time} | {id: {"dist": m, "q": 9} for id, m in BY_ANCHOR.items()}), {}),
        ("% time (s) 7B00 (m) 7B01 (m) 7B02 (m) 7B03 (m)" + SPACED, {}),
        (long("%time,field.anchor,field.range", "{s},{anchor},{m}"), {}),
        (long("time (ms);anchor;range", "{ms:,.0f};{anchor};{m:.3f}").translate(GERMAN), {}),
        (long("time;anchor;range", "{ms:,.0f};{anchor};{m:.3f}").translate(GERMAN), {"time_unit": "ms"}),
        (long("time;anchor;range (mm)", "{s:.1f};{anchor};{mm:,.0f}").translate(GERMAN), {}),
        (long("time_ms;anchor;range_mm", "{ms:,.0f};{anchor};{mm:,.0f}").translate(GERMAN), {}),
        (long("time_ms\tanchor\trange", "{ms:,.0f}\t{anchor}\t{m:.2f}"), {}),
        (long("time_ms,anchor,range", '"{ms:,.0f}",{anchor},{m:.3f}'), {}),
        (long("time,anchor,range,rx_power", "{ms:.0f} ms, {anchor}, {mm:.0f} mm, -83 dBm"), {}),
        (long("time,anchor,range", "{s:.1f}s,{anchor},{m}m"), {}),
        (long("time;anchor;range", "{s:.1f} s;{anchor};{m:.2f} m").translate(GERMAN), {}),
        (long("clock,node,range", "{s},{anchor},{m}"), {}),
        (long("ts,from,to,dist", "{s},T7,{anchor},{m}"), {}),
        (long("a,b,c", "{s},{anchor},{mm:.0f}"), {"fields": "time=a,anchor=b,range=c (mm)"}),
        (objects(lambda time: {"time": time} | BY_ANCHOR), {}),
        ("booting\n" + objects(lambda time: {"t": time, "ranges": BY_ANCHOR}) + '{"t": 5', {}),
        ("[\n" + objects(lambda time: {"time": time} | BY_ANCHOR, ",\n") + "]\n", {}),
        (
            objects(
                lambda time: {
                    "timestamp": time,
                    "links": [{"anchor": name, "distance_mm": m * 1e3} for name, m in BY_ANCHOR.items()],
                }
            ),
            {},
        ),
        (
            objects(lambda time: {"at": time, "d": RANGES.tolist()}),
            {"fields": "time=at,7B00=d.0,7B01=d.1,7B02=d.2,7B03=d.3"},
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_table_gives_the_clean_ranges(read, text, choices):
    assert_clean(read(text, **choices).ranges)


@pytest.mark.parametrize(
    ("text", "choices", "message"),
    [
        ("uptime in seconds " + NAMES + SPACED, {}, "8 words, but its rows 5 values"),
        (long("time,anchor,range", "{s},{anchor},{m} yd"), {}, "line 2: range '4.43 yd'"),
        (long("time,anchor,range", "{s},{anchor},{m} m"), {"range_unit": "cm"}, "--range-unit says cm"),
        (
            "% " + NAMES + SPACED.replace("\n5", " 99\n5").replace(" 99", "", 1),
            {},
            "6 cells, but the header has 5",
        ),
        (objects(lambda time: {"time": time, "d": [1, 2]}), {}, "its header is time, d.0, d.1; other names"),
        (long("anchor,range", "{anchor},{m}"), {}, "no column 'time'"),
        (
            long("anchor,range", "{anchor},{s}", 10 * TIMES - 519),
            {"site_needed": False},
            "ranges that change",
        ),
        (long("time,mast,range", "{s},{anchor},{m}"), {"anchor": "7B00"}, "differ too much for one"),
        (CLEAN, {"fields": "anchor=-anchor"}, "only a measured number can take a minus"),
        ('{"time": 1, "7B00": 2}\n{"time": 2,, }\n{"time": 3}\n', {}, "line 2 is not one JSON object"),
        (long("time,peer,poll_tx,resp_rx", "{s},{anchor},1,2"), {}, "no column 'range', nor .*timestamps"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_doubt_is_named(read, text, choices, message):
    with pytest.raises(InputError, match=message):
        read(text, **choices)


def test_thousands_are_seen_in_centimetres(read):
    log = read("time;anchor;range (cm)\n1;A;980\n2;A;1.020\n").ranges
    assert log.range == pytest.approx([9.8, 10.2])


def test_objects_join_across_blocks(read, monkeypatch):
    monkeypatch.setattr("twaa_uwb_localization.files.tables.objects._BLOCK", 70)
    text = json.dumps([{"time": time} | BY_ANCHOR for time in TIMES.tolist()], indent=1)
    assert_clean(read(text).ranges)
    with pytest.raises(InputError, match="line 65: time 'late'"):
        read(text.replace("52.9", '"late"'))


@pytest.mark.parametrize("names", ["anchor_1 anchor_2 anchor_3 anchor_4", "T1 T2 T3 T4"])
def test_an_anchors_own_column_is_taken_for_no_other(read, folder, names):
    (folder / "site.yaml").write_text("".join(f"{name}: [0, 0, 0]\n" for name in names.split()))
    log = read(wide("time," + names.replace(" ", ","))).ranges
    assert (log.tags, log.anchors, log.range[:4].tolist()) == (("T0",), tuple(names.split()), [*RANGES])


def test_columns_numbered_from_0_are_not_given_to_anchors_numbered_from_1(read, folder):
    (folder / "site.yaml").write_text("".join(f"{k}: [{k}, 0, 0]\n" for k in range(1, 5)))
    with pytest.raises(InputError, match=r"no anchor 0.*--fields 1=ranges\.0"):
        read(objects(lambda time: {"time": time, "ranges": RANGES.tolist()}))


@pytest.mark.parametrize("prefix", ["", "0x"])
@pytest.mark.parametrize("bits", [32, 40])
def test_single_sided_timestamps_give_ranges_free_of_the_clocks_drift(read, prefix, bits, caplog):
    text = "clock_us,peer,poll_tx,resp_rx,poll_rx,resp_tx\n"
    for time in TIMES:
        for (name, metres), ppm in zip(BY_ANCHOR.items(), (-15, 3, 8, 20), strict=True):
            sent, flight, reply = time / TICK, metres / METRES_PER_TICK, 1e-3 / TICK
            theirs = (np.array([sent, sent + reply]) + flight) * (1 + ppm * 1e-6) + 123456789
            ticks = [round(tick) % 2**bits for tick in (sent, sent + reply + 2 * flight, *theirs)]
            text += (
                f"{prefix}{round(time * 1e6):x},{name}," + ",".join(f"{prefix}{t:x}" for t in ticks) + "\n"
            )
    log = read(text).ranges
    np.testing.assert_allclose(log.range, np.tile(RANGES, 10), atol=0.01)
    np.testing.assert_allclose(log.time, np.repeat(TIMES, 4))
    assert not caplog.text
    read("".join(text.splitlines(True)[:5]))
    assert "drift is unknown. Each ppm of it puts a single-sided range 0.15 m off" in caplog.text


def test_a_minus_in_the_fields_is_obeyed(folder, caplog):
    (folder / "imu.csv").write_text("time,ax,ay,az,gx,gy,gz\n52.5,1,2,-9,4,5,6\n")
    imu = read_run(folder, imu_fields="ay=-ay,az=-az,gy=-gy,gz=-gz").imu["robot"]
    assert [*imu.acceleration[0], *imu.angular_rate[0], caplog.text] == [1, -2, 9, 4, -5, -6, ""]
    assert read_run(folder, imu_fields="az=-az").imu["robot"].acceleration[0].tolist() == [1, 2, 9]
    assert "turn the accelerometer and the gyro differently" in caplog.text


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.csv", "node\tx\ty\tz", "{}\t{}\t{}\t{}"),
        ("a.csv", "Bezeichnung,X,Y,Z", "{},{},{},{}"),
        ("a.csv", ",x,y,z", "{},{},{},{}"),
        ("a.txt", "% label posX posY posZ", "{} {} {} {}"),
        ("a.jsonl", "", '{{"id": "{}", "x": {}, "y": {}, "z": {}}}'),
        ("a.yaml", "", "{}:\n  x: {}\n  y: {}\n  z: {}"),
        ("a.json", "", '{{"name": "{}", "position": {{"x": {}, "y": {}, "z": {}}}}}'),
        ("a.yaml", "", "{}: [{}, {}, {}]"),
        ("a.yaml", "anchors:", "  {}: {{position: {{x: {}, y: {}, z: {}}}}}"),
    ],
)
def test_anchors_as_other_tools_save_them(tmp_path, name, header, row):
    (tmp_path / name).write_text("\n".join([header, *(row.format(id, *at) for id, at in ANCHORS.items())]))
    assert {id: anchor.position for id, anchor in read_site(tmp_path / name).anchors.items()} == ANCHORS


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.csv", "id,lat,lon,alt", "{},{},{},2"),
        ("a.csv", "id,x,y,z", "{},{},{},2"),
        ("a.yaml", "anchors:", "  {}: [{}, {}, 2]"),
    ],
)
@pytest.mark.parametrize("origin", [(47.3, 11.2), (-122.4, 37.8), (-0.1, 51.5)])
def test_anchors_in_degrees_are_named(tmp_path, name, header, row, origin):
    rows = (row.format(id, origin[0] + x * 1e-5, origin[1] + y * 1e-5) for id, (x, y, _) in ANCHORS.items())
    (tmp_path / name).write_text("\n".join([header, *rows, ""]))
    with pytest.raises(InputError, match="latitude and longitude"):
        read_site(tmp_path / name)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,range", "{ms}, {mm}"),
        ("range", "{m}"),
        ("distance", "{cm}"),
        ("time,anchor,range", "{ms} ms, A, {mm} mm"),
    ],
)
def test_one_link_is_calibrated_at_a_taped_distance(tmp_path, header, row, capsys):
    noisy = 3260 + np.tile([-20, 0, 20], 30)
    rows = (row.format(ms=50200 + 150 * k, mm=mm, cm=mm // 10, m=mm / 1e3) for k, mm in enumerate(noisy))
    (log := tmp_path / "log.csv").write_text("\n".join([header, *rows, ""]))
    assert main(["calibrate", str(log), "--distance", "A", "3", "--out", str(tmp_path / "a.onnx")]) == 0
    assert "gets +0.260 m" in capsys.readouterr().out


def test_ranges_between_anchors_need_no_time(tmp_path):
    places = np.array([[0, 0], [12, 0], [13, 9], [1, 10], [6, -3]])
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    rows = [f"N{a},N{b},{distances[a, b]:.3f}\n" for a in range(5) for b in range(a)] * 3
    (tmp_path / "pairs.csv").write_text("from,to,distance\n" + "".join(rows))
    assert main(["survey", str(tmp_path / "pairs.csv"), "--out", str(tmp_path / "site.yaml")]) == 0
    found = np.array([read_site(tmp_path / "site.yaml").anchors[f"N{k}"].position for k in range(5)])
    np.testing.assert_allclose(np.linalg.norm(found[:, None] - found, axis=2), distances, atol=0.05)


@pytest.mark.parametrize(
    ("estimate", "truth", "flags"),
    [
        ("Time,POSX,POSY,POSZ", "stamp,pose.position.x,pose.position.y,pose.position.z", ""),
        ("Zeit,O,N,H", "Zeit,O,N,H", "--fields time=Zeit,x=O,y=N,z=H"),
        ("time,x,y,z", "Zeit,O,N,H", "--fields time=Zeit,x=O,y=N,z=H"),
        ("Zeit,x,y,z", "time,x,y,z", "--fields time=Zeit"),
        ("Zeit,O,N,H", "time,x,y,z", "--pose-fields time=Zeit,x=O,y=N,z=H"),
        (None, "Zeit,O,N,H", "--pose-fields time=Zeit,x=O,y=N,z=H --site site.yaml --method ls"),
    ],
)
def test_evaluate_reads_positions_under_other_names(folder, monkeypatch, capsys, estimate, truth, flags):
    monkeypatch.chdir(folder)
    for name, header, x in (("kit.csv", estimate, 2.6), ("mocap.csv", truth, 3.1)):
        (folder / name).write_text(f"{header}\n" + "".join(f"{time},{x},3.3,1\n" for time in TIMES))
    assert (
        main(["evaluate", "kit.csv" if estimate else "ranges.csv", "--truth", "mocap.csv", *flags.split()])
        == 0
    )
    printed = capsys.readouterr()
    row = printed.out.split("RMSE 3D")[1].splitlines()[1].split()
    assert float(row[row.index("m") - 1]) == pytest.approx(0.5, abs=0.02)
    assert "no effect" not in printed.err
