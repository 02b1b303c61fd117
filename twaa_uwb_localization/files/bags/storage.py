"""The files of a bag, including those whose recorder never finished them."""

import io
import logging
import re
import struct
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.rosbag2.reader import DirectoryReader

from twaa_uwb_localization.files.bags.formats import Mcap, Sqlite

# From the MCAP specification, https://mcap.dev/spec
_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")  # opcode and length
_FOOTER = _RECORD.pack(0x02, 20) + bytes(20) + _MAGIC  # one that points to no summary
_DATA_END = 0x0F

_log = logging.getLogger(__name__)


def open_storages(path: Path, stack: ExitStack) -> list[Any]:
    """Readers with `connections` and `messages`, in order of time. `stack` closes them."""
    if path.suffix == ".bag" and not path.is_dir():
        return [stack.enter_context(rosbag1.Reader(path))]
    if not path.is_dir():
        return [_open_file(path, stack)]
    files = sorted([*path.glob("*.mcap"), *path.glob("*.db3")], key=_place_in_recording)
    if not files or ((path / "metadata.yaml").exists() and not any(map(_is_unfinished, files))):
        try:
            return [_opened(_Folder(path), stack)]
        except rosbag2.ReaderError as error:
            if not files:
                raise
            _log.warning("%s: reading its files without metadata.yaml: %s", path, str(error).splitlines()[0])
    return [_open_file(file, stack) for file in files]


class _Folder(DirectoryReader):
    """The metadata names the files and their compression. What they hold, they say themselves."""

    STORAGE_PLUGINS: Any = {"mcap": Mcap, "sqlite3": Sqlite}  # noqa: RUF012

    def open(self) -> None:
        super().open()
        self.connections = [connection for storage in self.storages for connection in storage.connections]


def _open_file(file: Path, stack: ExitStack) -> Any:
    if _is_unfinished(file):
        return _UnfinishedMcap(file, stack)
    return _opened(Mcap(file) if file.suffix == ".mcap" else Sqlite(file), stack)


def _opened(reader: Any, stack: ExitStack) -> Any:
    reader.open()
    stack.callback(reader.close)
    return reader


def _place_in_recording(file: Path) -> tuple[int, str]:
    """A split recording numbers its files NAME_0 to NAME_10 and on."""
    number = re.search(r"_(\d+)$", file.stem)
    return int(number[1]) if number else 0, file.name


def _is_unfinished(file: Path) -> bool:
    if file.suffix != ".mcap" or not file.is_file():
        return False
    with open(file, "rb") as stream:
        stream.seek(max(file.stat().st_size - len(_MAGIC), 0))
        return stream.read() != _MAGIC


class _UnfinishedMcap:
    """The whole records of an MCAP file that has no index. The file is not changed."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path, self.connections = path, list[Connection]()
        if path.stat().st_size:  # a split recording may end in an empty file
            self._reader = _opened(Mcap(self), stack)
            self.connections = self._reader.connections
        count = sum(connection.msgcount for connection in self.connections)
        _log.warning("%s was cut short: reading the %d messages that reached it", path, count)

    def open(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(_WithFooter(self._path))

    def messages(self, connections: Collection[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        yield from self._reader.messages_scan(connections)  # unlike `messages`, it lets a clock jump back


class _WithFooter(io.RawIOBase):
    """The file up to the end of its last whole record, followed by a footer."""

    def __init__(self, path: Path) -> None:
        self._file, self._end, self._place = io.FileIO(path), len(_MAGIC), 0
        size = path.stat().st_size
        while self._end + _RECORD.size <= size:
            self._file.seek(self._end)
            opcode, length = _RECORD.unpack(self._file.read(_RECORD.size))
            if opcode in (0, _DATA_END) or self._end + _RECORD.size + length > size:
                break
            self._end += _RECORD.size + length

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._end + len(_FOOTER))[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._place)
        left = self._end - self._place
        data = self._file.read(min(left, len(buffer))) if left > 0 else _FOOTER[-left:][: len(buffer)]
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()
