"""Another system's positions in files, runs and bags, and through the commands."""

import bag_support as msg
import numpy as np
import pandas as pd
import pytest
from bag_support import EPOCH, write_bag

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.run import read_run, write_run
from twaa_uwb_localization.view.replay import Replay
from twaa_uwb_localization.view.shapes import Painter

NAN = np.nan
STEPS = np.arange(30) / 10
WALK = "time,x,y,z\n" + "".join(f"{step},{step / 2},2,1\n" for step in STEPS)
SITE = "anchors: {A0: [0, 0, 2]}\nbodies: {robot: {external_topic: camera}}"


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run").mkdir()


def save(files):
    for name, text in files.items():
        with open(name, "w") as file:
            file.write(text)


def rows_of(log):
    return np.column_stack([log.time, log.position, log.sigma])


@pytest.mark.parametrize(
    ("text", "choices", "rest"),
    [
        ("time,x,y,z,sigma\n2,4,5,6,\n1,1,2,,0.3\n1,9,9,9,1\n3,,,,", {}, [[NAN, 0.3], [6, NAN]]),
        ("Time (ms);X (cm);Y (cm)\n1000;100,0;200\n2000;400;500,0\n", {}, [[NAN, NAN]] * 2),
        (
            "a b c d\n1 1 2 0.3\n2 4 5 -1\n",
            {"pose_fields": "time=a,x=b,y=c,sigma=d"},
            [[NAN, 0.3], [NAN] * 2],
        ),
        (
            "time,body,x,y,z,sigma_x,sigma_y,sigma_z\n1,T0,1,2,3,.1,.2,.3\n1,cart,9,9,9,1,1,1\n2,T0,4,5,6,.1,.2,9\n",
            {},
            [[3, 0.3], [NAN, 0.2]],
        ),
    ],
)
def test_a_table_is_read_by_the_general_rules(text, choices, rest):
    save({"run/external.csv": text})
    expected = np.hstack([[[1, 1, 2], [2, 4, 5]], rest])
    np.testing.assert_allclose(rows_of(read_run("run", **choices).external["T0"]), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,lat,lon\n1,48.1,11.5\n", "no column 'x'.*--pose-fields"),
        ("time,x,y,z\n", "holds no positions"),
        ("time,x,y,z\n1,,,\n", "holds no positions"),
        (WALK + WALK.replace(",2,", ",7,"), "time starts again"),
        ("time,x,y\n" + "1700000000,1,2\n1700000001,1,2\n" * 5, "rounded to whole seconds"),
        ("time,id,x,y\n" + "".join(f"{t},a,1,2\n{t},b,5,2\n" for t in STEPS), "body=id"),
    ],
)
def test_a_doubt_is_named(text, message):
    save({"run/external.csv": text})
    with pytest.raises(InputError, match=message):
        read_run("run")


def test_each_body_has_its_own_file_and_a_written_run_keeps_them(tmp_path):
    save(
        {
            "run/external.cart.csv": "time,x,y,sigma\n1,2,3,0.5\n",
            "run/external.drone.tum": "1 5 6 7 0 0 0 1\n",
        }
    )
    (tmp_path / "copy").mkdir()
    write_run(tmp_path / "copy", run := read_run("run"))
    for each in (run, read_run("copy")):
        assert each.site == run.site and list(each.site.bodies) == ["cart", "drone"]
        np.testing.assert_array_equal(rows_of(each.external["cart"]), [[1, 2, 3, NAN, 0.5]])
        np.testing.assert_array_equal(rows_of(each.external["drone"]), [[1, 5, 6, 7, NAN]])
    assert list(read_run("copy", external="cart=none").external) == ["drone"]


def test_they_may_come_before_the_ranges_but_another_clock_is_named(folder, caplog):
    save({"external.csv": WALK, "late.csv": f"time,x,y\n{EPOCH},1,2\n"})
    assert len(read_run(folder).external["robot"].time) == 30 and not caplog.text
    assert not read_run(folder, external="none").external
    read_run(folder, external="late.csv")
    assert "late.csv is on another clock" in caplog.text
    save({"zone.csv": f"time,x,y\n{read_run(folder).ranges.time[0] + 3600},1,2\n"})
    read_run(folder, external="zone.csv")
    assert "zone.csv is on another clock" in caplog.text


@pytest.mark.parametrize("column", ["body", "tag", "Tag ID"])
def test_each_body_gets_its_own_rows(column, caplog):
    def places(path="two.csv", external="two.csv", bodies=None):
        save({"site.yaml": f"bodies: {bodies}"})
        run = read_run(path, external=external, site="site.yaml" if bodies else None)
        return {body: log.position[:, 0].tolist() for body, log in run.external.items()}

    text = f"time,{column},x,y,z,yaw\n1,T0,1,0,0,0\n1,T1,5,0,0,0\n2,T0,2,0,0,0\n2,T1,6,0,0,0\n"
    save({"two.csv": text, "run/external.csv": text})
    assert places() == places("run", None) == {"T0": [1, 2], "T1": [5, 6]}
    assert places(external="T1=two.csv") == {"T1": [5, 6]} and not caplog.text
    assert places(bodies="{cart: {tags: {T1: }}}") == {"cart": [5, 6]}
    assert "no body or tag 'T0'" in caplog.text
    for bodies, message in (("{cart: }", "no body or tag"), ("{cart: {tags: {T0: , T1: }}}", "all on cart")):
        with pytest.raises(InputError, match=message):
            places(bodies=bodies)
    assert read_run("run", truth="T1=two.csv").truth["T1"].position[:, 0].tolist() == [5, 6]
    with pytest.raises(InputError, match="poses of T0, T1"):
        read_run("run", odometry="T1=two.csv")


@pytest.mark.parametrize(
    "source",
    [
        "run",
        "run/external.csv",
        "--external camera.csv",
        "--external cart=camera.csv --smooth",
        "run --site bare.yaml",
        "run --site anchors.yaml",
        "bag --external /camera",
    ],
)
def test_locate_needs_no_ranges_and_no_anchors(source):
    save(
        {"run/external.csv": WALK, "camera.csv": WALK, "bare.yaml": "bodies: {cart: }", "anchors.yaml": SITE}
    )
    write_bag("bag", [("/camera", 9 + t, msg.pose(9 + t, (t / 2, 2, 1), frame="world")) for t in STEPS])
    assert main(["locate", *source.split(), "--out", "out.csv"]) == 0
    fixes = pd.read_csv("out.csv")
    assert list(fixes.status) == ["ok"] * 30
    np.testing.assert_allclose(fixes[["x", "y", "z"]], [(step / 2, 2, 1) for step in STEPS], atol=0.1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("locate run --method ls --out out.csv", "only external positions"),
        ("evaluate run --method ls", "only external positions"),
        ("locate --out out.csv", "or give --external"),
        ("locate run --out run/external.csv", "external.csv"),
        ("locate run --out run/truth.tum", "truth"),
        ("locate run --fields time=a --out out.csv", "see --pose-fields"),
        ("locate ranges.csv --site bare.yaml --out out.csv", "the site has no anchor 'A0'"),
        ("calibrate run --out model.onnx", "ranges"),
        ("survey run --out site.yaml", "ranges"),
    ],
)
def test_what_cannot_be_done_is_refused(command, message, capsys):
    save({"run/external.csv": WALK, "ranges.csv": "time,anchor,range\n1,A0,2\n", "bare.yaml": "frame: map"})
    assert main(command.split()) == 1 and message in capsys.readouterr().err


def test_evaluate_and_the_view_solve_them(capsys):
    save({"run/external.csv": WALK, "run/truth.csv": WALK.replace(",2,", ",2.5,")})
    assert main(["evaluate", "run"]) == 0
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "tracker" in line]
    assert "0.500 m" in line
    run = read_run("run", outputs=True)
    moment = Replay(run, None, LocateSettings(), recorded=True, trail=10).moment(2.05)
    assert moment.poses["T0"].position == pytest.approx((1, 2, 1), abs=0.05)
    assert any(shape.text == "T0" for shape in Painter(run.site).shapes(moment))


def with_covariance(message, *variances):
    message.pose.covariance[:15:7] = variances
    return message


def bag_of(message, *further, topic="/camera"):
    return write_bag("bag", [("/site", EPOCH, msg.text(SITE)), (topic, EPOCH, message), *further])


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (msg.pose(EPOCH, (1, 2, 3)), [1, 2, 3, NAN]),
        (
            msg.make("geometry_msgs/msg/PointStamped", msg.header(EPOCH), msg.vector((1, 2, 3), "Point")),
            [1, 2, 3, NAN],
        ),
        (with_covariance(msg.odometry(EPOCH, (1, 2, 3), 0, "map"), 0.01, 0.04, 0.09), [1, 2, 3, 0.3]),
        (with_covariance(msg.odometry(EPOCH, (1, 2, 3), 0, "map"), 0.01, 0.04, 1e6), [1, 2, NAN, 0.2]),
        (with_covariance(msg.odometry(EPOCH, (1, 2, 0), 0, "map"), 0.01, 0.04, 0), [1, 2, NAN, 0.2]),
        (msg.pose(EPOCH, (1, 2, 3), frame="mocap"), [8, 1, 4, NAN]),
    ],
)
def test_a_bag_gives_those_on_the_bodys_topic(message, expected):
    bag = bag_of(message, ("/tf_static", EPOCH, msg.tf(0, "map", "mocap", (10, 0, 1), np.pi / 2)))
    np.testing.assert_allclose(rows_of(read_run(bag).external["robot"]), [[EPOCH, *expected]])


def test_a_frame_that_is_not_linked_to_the_sites_is_refused():
    with pytest.raises(InputError, match="in 'odom', which no static transform links to map"):
        read_run(bag_of(msg.odometry(EPOCH, (1, 2, 3), 0)))


def test_the_solvers_own_output_is_refused():
    bag = bag_of(msg.odometry(EPOCH, (1, 2, 3), 0, "map", "robot_uwb"), topic="/robot/odometry")
    with pytest.raises(InputError, match="own output"):
        read_run(bag, external="/robot/odometry")
