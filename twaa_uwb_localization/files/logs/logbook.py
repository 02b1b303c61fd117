"""Ranges and positions, written as they arrive, so that no kind of ending loses them."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from io import FileIO
from pathlib import Path
from tempfile import TemporaryFile

from twaa_uwb_localization.devices.protocol import Report
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.atomic import set_aside
from twaa_uwb_localization.files.tables.text import name_to_cell

RANGE_COLUMNS = ("time", "tag", "anchor", "range", "rx_power", "first_path_power")
MIXED_COLUMNS = (*RANGE_COLUMNS, "x", "y", "z", "sigma", "ax", "ay", "az", "gx", "gy", "gz")


class Logbook:
    """The file is made at the first row. An older one of that name is then set aside as NAME.1.csv."""

    def __init__(self, path: Path, columns: Iterable[str] = RANGE_COLUMNS) -> None:
        self._header = ",".join(columns) + "\n"
        self._is_mixed = self._header == ",".join(MIXED_COLUMNS) + "\n"
        self._is_stream = path.is_char_device() or path.is_fifo()
        self._path = path if self._is_stream else path.resolve()
        self._file: FileIO | None = None
        self._size = 0  # of the whole rows written
        if not self._is_stream:  # find a folder that cannot be written before the walk, not in it
            self._path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self._path.parent).close()

    def add(self, stamp: float, report: Report) -> None:
        text, head = "", f"{stamp:.6f},{name_to_cell(report.tag)}"
        for anchor, metres, *powers in report.readings:
            levels = ",".join(f"{power:.2f}" if power else "" for power in powers)
            text += f"{head},{name_to_cell(anchor)},{metres:.4f},{levels}{',' * 10 * self._is_mixed}\n"
        if not report.readings:
            values = (*(report.position or [None] * 4), *(report.imu or [None] * 6))
            text = f"{head},,,,,{','.join('' if value is None else f'{value:.6f}' for value in values)}\n"
        self.write(text)

    def write(self, rows: str) -> None:
        text = rows if self._file else self._header + rows
        try:
            self._file = self._file or self._open()
            self._write(self._file, text.encode())
        except OSError as error:
            kept = "; the rows so far are kept" if self._size else ""
            raise InputError(f"cannot write {self._path}: {error.strerror}{kept}") from None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _open(self) -> FileIO:
        path = self._path
        if not (path.is_file() and path.stat().st_size):
            return FileIO(path, "w")
        older = set_aside(path)
        file = FileIO(path, "x")
        shutil.copymode(older, path)
        return file

    def _write(self, file: FileIO, data: bytes) -> None:
        written = 0
        try:
            while written < len(data):
                written += file.write(data[written:])
        except OSError:
            with suppress(OSError):  # a stream cannot be cut
                file.truncate(self._size)  # half a row could read as a wrong range
            raise
        self._size += written
