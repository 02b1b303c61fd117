import pickle
import struct
from itertools import pairwise

import pytest
from device_samples import MALFORMED, NODE_FRAME3, TAG_FRAME0, WITH_RANGES, WITHOUT_RANGES, cases, report
from hypothesis import given
from hypothesis import strategies as st

from twaa_uwb_localization.devices.families import PROTOCOLS
from twaa_uwb_localization.devices.settings import DEVICES

STRAY = bytes.fromhex("ff fe 00 55")


def decode(device, *chunks):
    parser = PROTOCOLS[device]()
    return [each for chunk in chunks for each in parser.feed(chunk)], parser


def with_checksum(frame):
    return bytes(frame[:-1]) + bytes([sum(frame[:-1]) % 256])


def test_every_device_has_a_protocol():
    assert tuple(PROTOCOLS) == DEVICES


@pytest.mark.parametrize(("device", "sample"), cases(WITH_RANGES), ids=lambda value: str(value)[:12])
def test_samples_decode_to_their_stated_values(device, sample):
    record, expected = sample
    reports, parser = decode(device, record)
    assert (reports, parser.malformed) == ([expected], 0)


@pytest.mark.parametrize(("device", "record"), cases(WITHOUT_RANGES), ids=lambda value: str(value)[:12])
def test_other_output_is_neither_a_range_nor_an_error(device, record):
    good, expected = WITH_RANGES[device][0]
    reports, parser = decode(device, record, good)
    assert (reports, parser.malformed) == ([expected], 0)


@pytest.mark.parametrize(("device", "record"), cases(MALFORMED), ids=lambda value: str(value)[:12])
def test_malformed_records_are_dropped_and_counted(device, record):
    good, expected = WITH_RANGES[device][0]
    reports, parser = decode(device, record, good)
    assert (reports, parser.malformed) == ([expected], 1)


@pytest.mark.parametrize(("device", "sample"), cases(WITH_RANGES), ids=lambda value: str(value)[:12])
def test_a_record_torn_anywhere_costs_no_good_one(device, sample):
    record, expected = sample
    for cut in range(len(record) - 2):
        reports, parser = decode(device, STRAY + record[:cut] + record * 10)
        assert reports == [expected] * 10, cut
        assert parser.malformed > 0


@pytest.mark.parametrize(("device", "sample"), cases(WITH_RANGES), ids=lambda value: str(value)[:12])
def test_joining_in_the_middle_of_a_record_gives_no_wrong_range(device, sample):
    record, expected = sample
    for cut in range(1, len(record)):
        reports, _ = decode(device, record[cut:] + record)
        assert reports[-1] == expected
        assert all(set(each.readings) <= set(expected.readings) for each in reports), cut


@pytest.mark.parametrize(
    ("device", "filler"),
    [*((device, b"x") for device in DEVICES), ("linktrack", b"\x55"), ("dwm3001", b"SESSION_INFO_NTF\n")],
)
def test_a_megabyte_without_a_record_is_counted_in_bounded_memory(device, filler):
    record, expected = WITH_RANGES[device][0]
    parser = PROTOCOLS[device]()
    for _ in range(1024 if len(filler) == 1 else 16):
        assert parser.feed(filler * 1024) == []
        assert len(pickle.dumps(parser)) < 10_000
    assert parser.malformed > 0
    assert parser.feed(record) == [expected]


@st.composite
def streams(draw, device):
    """Good records, pieces of them, garbled ones and noise."""
    known = st.sampled_from(
        [record for record, _ in WITH_RANGES[device]] + WITHOUT_RANGES[device] + MALFORMED[device]
    )
    place = st.integers(0, 200)
    piece = st.builds(lambda record, start, end: record[start:end], known, place, place)
    garbled = st.builds(
        lambda record, at, new: record[:at] + new + record[at + 1 :], known, place, st.binary(max_size=2)
    )
    long_run = st.builds(
        lambda byte, count: byte * count, st.binary(min_size=1, max_size=1), st.integers(4000, 9000)
    )
    return b"".join(draw(st.lists(known | piece | garbled | st.binary(max_size=40) | long_run, max_size=12)))


@pytest.mark.parametrize("device", DEVICES)
@given(data=st.data())
def test_chunking_never_changes_the_result(device, data):
    stream = data.draw(streams(device))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=30)))
    whole, reference = decode(device, stream)
    for edges in ([0, *cuts, len(stream)], range(len(stream) + 1)):
        reports, parser = decode(device, *(stream[start:end] for start, end in pairwise(edges)))
        assert (reports, parser.malformed, parser.records) == (whole, reference.malformed, reference.records)
        assert len(pickle.dumps(parser)) < 20_000


def test_a_torn_linktrack_frame_that_passes_the_checksum_gives_no_range():
    for good, expected in WITH_RANGES["linktrack"]:
        cut = len(good) - 12
        torn = bytearray(good[:cut])
        torn[8] = (torn[8] + good[11] - sum(torn + good[:11])) % 256
        assert with_checksum(torn + good[:12]) == torn + good[:12]
        assert decode("linktrack", bytes(torn) + good * 2)[0] == [expected] * 2


def test_a_linktrack_anchor_reports_its_tags():
    frame = bytearray(NODE_FRAME3)
    frame[4], frame[21], frame[28] = 1, 2, 2  # anchor 3 hears tags 0 and 1, and anchor 2
    reports, _ = decode("linktrack", with_checksum(frame))
    assert reports == [report("0", ("3", 3.074, -80, -82)), report("1", ("3", 4.631, -81.5, -95))]


def anchor_frame0(tags):
    slots = [bytes([tag, 2, *bytes(9)]) + struct.pack("<8H", *cm) for tag, cm in tags.items()]
    return (b"\x55\x00" + b"".join(slots)).ljust(812, b"\xff").ljust(895, b"\x00") + b"\xee"


@pytest.mark.parametrize(
    "frame",
    [
        anchor_frame0({7: [263, 418, 0, 0, 0, 0, 0, 0], 8: [0] * 8, 9: [0, 0, 0, 0, 0, 0, 0, 85]}),
        with_checksum(
            bytes.fromhex(
                "55 06 31 00 03 00 e8 03 00 00 e8 03 00 00 00 00 00 00 88 13 03 "
                "07 00 00 50 02 00 46 0a 00 01 54 10 00  08 00 00 50 00  09 00 00 50 01 07 52 03 00  00"
            )
        ),
    ],
    ids=["Anchor_Frame0", "Node_Frame4"],
)
def test_a_linktrack_console_reports_all_tags(frame):
    expected = [report("7", ("0", 2.63), ("1", 4.18)), report("9", ("7", 0.85))]
    assert decode("linktrack", *(bytes([byte]) for byte in frame * 2))[0] == expected * 2
    for cut in range(1, len(frame)):
        assert decode("linktrack", frame[:cut] + frame * 3)[0] == expected * 3, cut
        assert decode("linktrack", frame[cut:] + frame * 2)[0] == expected * 2, cut


def test_a_linktrack_header_inside_a_payload_is_only_data():
    frame = bytearray(TAG_FRAME0)
    frame[22:25] = b"\x55\x05\x00"
    assert decode("linktrack", with_checksum(frame))[0][0].readings[0].range == 1.365


def test_a_dw1000_sketch_may_print_a_bare_address_and_range():
    reports, parser = decode("dw1000", b"63\r\n91,2.63\r\n92,4.91,2.63\r\n1a2b, -0.125\r\n93,\r\n")
    assert (reports, parser.malformed) == ([report("", ("91", 2.63)), report("", ("1A2B", -0.125))], 2)


def test_a_listener_is_named_as_the_cause():
    _, parser = decode("dwm1001", WITHOUT_RANGES["dwm1001"][0])
    assert "connect the tag" in parser.notice
