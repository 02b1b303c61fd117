"""Nooploop LinkTrack: the binary NLink frames Node_Frame2 to 4, Tag_Frame0 and Anchor_Frame0."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from twaa_uwb_localization.devices.protocol import Protocol, Reading, Report

NODE, ANCHOR, TAG = 0, 1, 2  # roles


class _NodeLayout(NamedTuple):
    first_peer: int  # the byte before it is the number of peers
    peer_size: int


_NODE_FRAMES = {b"\x55\x04": _NodeLayout(119, 13), b"\x55\x05": _NodeLayout(21, 7)}
_TAG_FRAME, _TAG_FRAME_SIZE = b"\x55\x01", 128
_ANCHOR_FRAME, _ANCHOR_FRAME_SIZE = b"\x55\x00", 896
_SLOTS, _EMPTY = range(2, 812, 27), 0xFF  # where its tags begin, and the id of none
_TAGS_FRAME, _FIRST_TAG, _MOST_TAGS, _MOST_ANCHORS = b"\x55\x06", 21, 16, 16  # Node_Frame4
_OTHER_FRAMES = {b"\x54\x00", *(bytes([0x55, kind]) for kind in (0, 2, 3, 8, 9))}


class LinkTrack(Protocol):
    baud = 921600
    advice = (
        "choose Node_Frame2, 3 or 4, Tag_Frame0 or Anchor_Frame0 in NAssistant, and check the baud rate there"
    )

    def __init__(self) -> None:
        super().__init__()
        self._pending = b""
        self._between_frames = False

    def feed(self, data: bytes) -> list[Report]:
        stream, at = self._pending + data, 0
        reports = []
        while at + 2 <= len(stream):
            size = _claimed_size(stream, at)
            if at + size > len(stream):
                break
            if size and _is_whole(frame := stream[at : at + size]):
                reports += self._read_frame(frame)
                self._between_frames = False
                at += size
            else:
                # Other traffic is searched, not skipped by its length: a false header would hide ranges.
                self.malformed += not self._between_frames and stream[at : at + 2] not in _OTHER_FRAMES
                self._between_frames = True
                following = stream.find(b"\x55", at + 1)
                at = following if following > 0 else len(stream)
        self._pending = stream[at:]
        return reports

    def _read_frame(self, frame: bytes) -> list[Report]:
        if frame.startswith(_TAG_FRAME):
            slots = [Reading(str(slot), _metres(frame, 22 + 3 * slot)) for slot in range(8)]
            return self._report(str(frame[2]), [reading for reading in slots if reading.range])
        if frame.startswith((_ANCHOR_FRAME, _TAGS_FRAME)):
            tags = _anchor_frame(frame) if frame.startswith(_ANCHOR_FRAME) else _tags_frame(frame)
            reports = [Report(str(tag), tuple(each for each in heard if each.range)) for tag, heard in tags]
            reports = [report for report in reports if report.readings]
            self.records, self.notice = self.records + 1, "" if reports else "the device hears no tag"
            return reports
        layout = _NODE_FRAMES[frame[:2]]
        role, own_id = frame[4], str(frame[5])
        peers = [
            (
                frame[at],
                Reading(str(frame[at + 1]), _metres(frame, at + 2), _dbm(frame[at + 6]), _dbm(frame[at + 5])),
            )
            for at in range(layout.first_peer, len(frame) - 1, layout.peer_size)
            if _metres(frame, at + 2)
        ]
        if role == ANCHOR:  # the same ranges, seen from the other end
            self.records += 1
            return [
                Report(peer.anchor, (peer._replace(anchor=own_id),)) for kind, peer in peers if kind == TAG
            ]
        fixed = NODE if role == NODE else ANCHOR
        return self._report(own_id, [peer for kind, peer in peers if kind == fixed and role in (NODE, TAG)])


def _anchor_frame(frame: bytes) -> Iterator[tuple[int, list[Reading]]]:
    for at in _SLOTS:
        if frame[at] != _EMPTY:
            centimetres = struct.unpack_from("<8H", frame, at + 11)
            yield frame[at], [Reading(str(slot), cm / 100) for slot, cm in enumerate(centimetres)]


def _tags_frame(frame: bytes) -> Iterator[tuple[int, list[Reading]]]:
    at = _FIRST_TAG
    while at < len(frame) - 1:
        end = at + 5 + 4 * frame[at + 4]
        yield frame[at], [Reading(str(frame[i]), _metres(frame, i + 1)) for i in range(at + 5, end, 4)]
        at = end


def _claimed_size(stream: bytes, at: int) -> int:
    """How many bytes must be here to judge the frame that begins at `at`; 0 if none begins there."""
    kind = stream[at : at + 2]
    if kind == _TAG_FRAME:
        return _TAG_FRAME_SIZE if stream[at + 3 : at + 4] in (b"", bytes([TAG])) else 0
    if kind == _ANCHOR_FRAME:
        return _ANCHOR_FRAME_SIZE if _has_slots(stream[at : at + _ANCHOR_FRAME_SIZE]) else 0
    if kind == _TAGS_FRAME:
        return _size_of_tags(stream, at)
    if kind not in _NODE_FRAMES:
        return 0
    first_peer, peer_size = _NODE_FRAMES[kind]
    if at + first_peer > len(stream):
        return first_peer
    size = first_peer + peer_size * stream[at + first_peer - 1] + 1
    return size if size == int.from_bytes(stream[at + 2 : at + 4], "little") else 0


def _has_slots(start: bytes) -> bool:
    """Anchor_Frame0 has no checksum. But as far as it has come, each slot must be empty, or another tag's."""
    slots = [start[at : at + 2] for at in _SLOTS if at + 2 <= len(start) and start[at] != _EMPTY]
    return all(role == TAG for _, role in slots) and len(set(slots)) == len(slots)


def _size_of_tags(stream: bytes, at: int) -> int:
    size, stated = _FIRST_TAG, int.from_bytes(stream[at + 2 : at + 4], "little")
    if at + size > len(stream):
        return size
    if (tags := stream[at + size - 1]) > _MOST_TAGS:
        return 0
    for _ in range(tags):
        size += 5
        if at + size > len(stream):
            return size
        if (anchors := stream[at + size - 1]) > _MOST_ANCHORS or size + 4 * anchors >= stated:
            return 0
        size += 4 * anchors
    return stated if stated == size + 1 else 0


def _is_whole(frame: bytes) -> bool:
    if frame.startswith(_ANCHOR_FRAME):
        return frame[-1] == 0xEE
    if sum(frame[:-1]) % 256 != frame[-1]:
        return False
    # One torn frame in 256 passes the checksum, but it holds the header of the frame that followed.
    if frame.startswith(_TAG_FRAME):
        return frame[:4] not in frame[1:]
    return not re.search(re.escape(frame[:2]) + b".." + re.escape(frame[4:6]), frame[1:], re.DOTALL)


def _metres(frame: bytes, at: int) -> float:
    return int.from_bytes(frame[at : at + 3], "little", signed=True) / 1000


def _dbm(byte: int) -> float | None:
    return byte / -2 if byte else None
