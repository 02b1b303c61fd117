"""Nooploop LinkTrack: the binary NLink frames Node_Frame2, Node_Frame3 and Tag_Frame0."""

import re
from typing import NamedTuple

from twaa_uwb_localization.devices.protocol import Protocol, Reading, Report

NODE, ANCHOR, TAG = 0, 1, 2  # roles


class _NodeLayout(NamedTuple):
    first_peer: int  # the byte before it is the number of peers
    peer_size: int


_NODE_FRAMES = {b"\x55\x04": _NodeLayout(119, 13), b"\x55\x05": _NodeLayout(21, 7)}
_TAG_FRAME, _TAG_FRAME_SIZE = b"\x55\x01", 128
_OTHER_FRAMES = {b"\x54\x00", *(bytes([0x55, kind]) for kind in (0, 2, 3, 6, 8, 9))}


class LinkTrack(Protocol):
    baud = 921600
    advice = "choose Node_Frame2, Node_Frame3 or Tag_Frame0 in NAssistant, and check the baud rate there"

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


def _claimed_size(stream: bytes, at: int) -> int:
    """How many bytes must be here to judge the frame that begins at `at`; 0 if none begins there."""
    kind = stream[at : at + 2]
    if kind == _TAG_FRAME:
        return _TAG_FRAME_SIZE if stream[at + 3 : at + 4] in (b"", bytes([TAG])) else 0
    if kind not in _NODE_FRAMES:
        return 0
    first_peer, peer_size = _NODE_FRAMES[kind]
    if at + first_peer > len(stream):
        return first_peer
    size = first_peer + peer_size * stream[at + first_peer - 1] + 1
    return size if size == int.from_bytes(stream[at + 2 : at + 4], "little") else 0


def _is_whole(frame: bytes) -> bool:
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
