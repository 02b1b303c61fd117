"""The devices that send JSON, from bytes to named reports."""

import json
from itertools import pairwise

import pytest
from device_samples import report
from hypothesis import given
from hypothesis import strategies as st

from twaa_uwb_localization.devices.makerfabs import Makerfabs
from twaa_uwb_localization.devices.naming import Naming
from twaa_uwb_localization.devices.protocol import Position, Report, Stamp
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import Layout, parse_fields
from twaa_uwb_localization.live.inputs.json_device import Json
from twaa_uwb_localization.live.inputs.json_layout import JsonLayout
from twaa_uwb_localization.site import Beacon, Body, Mount, Site

SITE = Site(dict.fromkeys(["A0", "A1"], Beacon((0, 0, 0))), {"cart": Body({"T0": Mount(), "T7": Mount()})})
ROUND = report("T7", ("A0", 1.5), ("A1", 2.0))
GOOD = b'{"tag": "T7", "ranges": [{"anchor": "A0", "range": 1.5}, {"anchor": "A1", "range": 2}]}'


def decode(*chunks, fields="", topic="", **units):
    parser = Json(JsonLayout(Layout(parse_fields(fields), **units), SITE), topic)
    naming = Naming(parser, "", SITE)
    return [naming(each, "peer") for chunk in chunks for each in parser.feed(chunk)], parser


@pytest.mark.parametrize(
    ("message", "fields"),
    [
        (GOOD.decode(), ""),
        ('{"tag": 7, "ranges": {"A0": 1.5, "a1": "2.0", "A2": null}}', ""),
        ('{"tagId": "T7", "anchors": ["A0", "A1", "A2"], "ranges_mm": [1500, 2000, 0]}', ""),
        (
            '{"id": "T7", "anchors": [{"id": 0, "distance": 1.5, "x": 1, "y": 2}, {"id": 1, "distance": 2}]}',
            "",
        ),
        ('{"tag": "T7", "A0": 1.5, "A1": 2, "x": 5, "y": 6}', ""),
        ('{"tag": "T7", "range": [1.5, 2, 0, 0]}', ""),
        ('[{"tag": "T7", "anchor": "A0", "range": 1.5}, {"tag": "T7", "anchor": "A1", "range": 2}]', ""),
        (
            '{"n": 7, "l": [{"a": "A0", "r": 150}, {"a": "A1", "r": 200}]}',
            "tag=n,anchor=l[].a,range=l[*].r (cm)",
        ),
        ('{"n": 7, "who": [0, 1], "d": [1.5, 2]}', "tag=n,anchor=who,range=d"),
        ('{"n": 7, "m": {"A0": {"d": 1.5}, "A1": {"d": 2}}}', "tag=n,range=m.*.d"),
        ('{"n": 7, "m": [["A0", 1.5], ["A1", 2]]}', "tag=n,anchor=m.*.0,range=m.*.1"),
        ('{"n": 7, "d": [9, 1.5], "far-one": -2}', "tag=n,A0=d.1,A1=-far-one"),
        ('{"t": 3, "ranges": {"A0": 1.5, "A1": 2}}', "tag=topic.1,time=none"),
        (
            GOOD.decode().replace("}]", ', "ok": true}, {"anchor": "A2", "range": 9, "ok": false}]'),
            "valid=ranges.ok",
        ),
    ],
)
def test_any_layout_gives_the_same_round(message, fields):
    for text in (message, json.dumps(json.loads(message), indent=1)):
        reports, parser = decode(text.encode(), fields=fields, topic="uwb/T7/ranges")
        assert (reports, parser.malformed) == ([ROUND], 0)


def test_positions_and_an_imu_s_samples_keep_their_own_stamps():
    pozyx = (
        b'[{"tagId": "7", "timestamp": 1799064000.125, "success": true, "data": {"coordinates": '
        b'{"x": 2500, "y": 3250, "z": 1000}, "anchorData": [{"anchorId": "1"}, {"anchorId": "2"}]}}]'
    )
    fields = "valid=success," + ",".join(f"{axis}=data.coordinates.{axis}" for axis in "xyz")
    placed = Report("T7", (), Position(2.5, 3.25, 1.0), sent=Stamp(1799064000.125))
    assert decode(pozyx, fields=fields, range_unit="mm")[0] == [placed]
    assert decode(pozyx.replace(b"true", b"false"), fields=fields)[0] == []

    imu = [{"t_ms": stamp, "ax": 0, "ay": 0, "az": 1, "gx": 0, "gy": 0, "gz": 2} for stamp in (10, 20)]
    message = json.dumps({"tag": "T7", "t_ms": 15, "ranges": {"A0": 1.5, "A1": 2}, "imu": imu})
    first, second, third = decode(message.encode(), fields="az=imu.az (g)")[0]
    assert (first.imu, first.sent, third.sent) == ((0, 0, 9.80665, 0, 0, 2), (10, 1e-3), (20, 1e-3))
    assert second == ROUND._replace(sent=(15, 1e-3))

    dated = decode('{"body": "é", "time": "1970-01-01T01:00:05+01:00", "x": 1, "y": 2}'.encode())[0]
    assert dated == [Report("é", (), Position(1, 2), sent=Stamp(5, 1))]


def test_our_own_fixes_are_not_taken_back_from_a_broker():
    fix = b'{"time": 1, "body": "cart", "x": 1, "y": 2, "sigma_yaw": null, "resets": 0}'
    assert decode(fix)[0] and not decode(fix, topic="twaa/cart/fix")[0]


def test_each_set_of_anchors_is_read_with_its_own_ranges():
    rounds = [{"A0": 1, "A1": 2}, {"A1": 3}, {"A1": 4, "A0": 5}, {"A2": 6, "A0": 7}, {}]
    sent = [json.dumps({"tag": "T7", "ranges": each}).encode() for each in rounds]
    assert decode(*sent)[0] == [report("T7", *each.items()) for each in rounds[:-1]]


def test_an_id_of_another_word_is_another_id():
    assert decode(b'{"ranges": {"B1": 1, "01": 2}}')[0] == [report("peer", ("B1", 1), ("A1", 2))]


@pytest.mark.parametrize("separator", [b"", b"\n"])
def test_a_torn_record_gives_no_range_to_another_tag(separator):
    good = GOOD + separator
    for cut in range(1, len(GOOD)):
        ended, joined = decode(GOOD[:cut] + b"\n" + good * 3)[0], decode(GOOD[cut:] + separator + good * 3)[0]
        assert ended[-2:] == joined[-2:] == [ROUND] * 2, cut
        assert {*ended, *joined} == {ROUND}, cut


@given(st.data())
def test_chunking_and_noise_change_nothing(data):
    noise = [
        b"GET / HTTP/1.1\r\n\r\n",
        b"[ 12][I] booted\n",
        b"uwb/T7 ",
        b"\xef\xbb\xbf",
        b'{"a": tru}\n',
        b'{"a": "}"}',
    ]
    parts = data.draw(st.lists(st.sampled_from([GOOD, GOOD + b"\r\n", *noise]), max_size=8))
    stream = b"".join(parts)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=40)))
    reports, _ = decode(*(stream[start:end] for start, end in pairwise([0, *cuts, len(stream)])))
    assert reports == [ROUND] * stream.count(GOOD)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (b'{"a": "' + b"x" * 200_000 + b'"}', "65,536 bytes"),
        (b'{"a":' * 17 + b"1" + b"}" * 17, "nested"),
        (b"[" * 30_000 + b"]" * 30_000, "nested"),
        (b'{"a": [' + b"1," * 5000 + b"1]}", "values"),
        (b'{"' + b"k" * 101 + b'": 1}', "key"),
        (json.dumps(dict.fromkeys(range(600), 1)).encode(), "512 keys"),
        (json.dumps({"a": [0] * 400, "b": [{number: 1} for number in range(900)]}).encode(), "layouts"),
    ],
    ids=range(7),
)
def test_a_record_past_a_limit_is_dropped(message, words):
    stream = message + b"\n" + GOOD
    reports, parser = decode(*(stream[at : at + 4096] for at in range(0, len(stream), 4096)))
    assert reports == [ROUND] and words in parser.excess


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (b'{"foo": 1}', "has foo: say in --fields"),
        (b'{"range": 1}', "names an anchor"),
        (b'{"anchor": "A0", "range": "far"}', "'far', not a number"),
        (b'{"anchors": ["A0"], "ranges": [1, 2]}', "do not pair up"),
        (b'{"ranges": {"A0": nan, "A1": 2}}', "not valid JSON at 'nan,"),
    ],
)
def test_what_cannot_be_read_is_explained(message, words):
    reports, parser = decode(message)
    assert not reports and words in parser.notice


def test_tags_are_not_merged_for_a_misspelt_path():
    reports, parser = decode(GOOD, fields="tag=tga")
    assert not reports and "but not tag=tga" in parser.notice


def test_a_path_that_no_message_has_is_named_once(caplog):
    assert decode(GOOD * 50, fields="tag=tag,range=ranges.range,time=none")[0] and not caplog.text
    assert decode(GOOD * 50, fields="tag=tag,valid=sucess")[0] == [ROUND] * 50
    assert caplog.messages == ["none of the first 20 messages has valid=sucess: check --fields"]


@pytest.mark.parametrize("fields", ["rnage=r", "range=r (furlongs)"])
def test_wrong_fields_are_refused_at_the_start(fields):
    with pytest.raises(InputError, match=r"rnage|furlongs"):
        decode(fields=fields)


def test_makerfabs_ranges_are_held_back_while_their_smoothing_rises():
    parser, smoothed, heard = Makerfabs(), [0.0, 0.0], []
    parser.feed(b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
    for _ in range(8):
        for _ in range(4):  # rounds in a second
            smoothed.append((6.0 + smoothed[-1] + smoothed[-2]) / 3)
        heard += parser.feed(b'{"links":[{"A":"83","R":"%.1f"}]}' % smoothed[-1])
    assert len(heard) >= 4 and parser.malformed == 0
    assert all(each.readings == (("83", pytest.approx(6, abs=0.11), None, None),) for each in heard)
