"""A serial port that is opened again whenever it goes away."""

import errno
import os
import sys
import time

import serial

from twaa_uwb_localization.devices.transports.base import RETRY_PERIOD, Peer, Piece, Transport
from twaa_uwb_localization.errors import InputError

if sys.platform == "win32":
    _FAILURES = (OSError,)
else:
    import termios

    _FAILURES = (OSError, termios.error)
_REMEDIES = {
    errno.ENOENT: "no such port: plug the device in, and look in /dev/serial/by-id (macOS: /dev/cu.*)",
    errno.EACCES: "permission denied: join the group that owns it (dialout), and log in again",
    errno.ENOTTY: "not a serial port",
    errno.EAGAIN: "another program is reading it",
    errno.EBUSY: "another program is reading it",
}


class SerialPort(Transport):
    def __init__(self, path: str, baud: int) -> None:
        super().__init__(path)
        self.baud, self._peer = baud, Peer(path, path)
        self._serial = serial.Serial(None, baud, write_timeout=1.0, exclusive=True)
        self._serial.port = path

    def receive(self, timeout: float) -> list[Piece]:
        if self.fault:
            return [Piece(self._peer, b"")] if self.open() else []
        received = b""
        try:
            if self._serial.timeout != timeout:  # which sets the port up again
                self._serial.timeout = timeout
            received = self._serial.read(1)
            received += self._serial.read(self._serial.in_waiting)
        except _FAILURES:
            self.close()
            time.sleep(RETRY_PERIOD)
        return [Piece(self._peer, received)] if received else []

    def send(self, peer: Peer, data: bytes) -> None:
        try:
            self._serial.write(data)
        except _FAILURES:
            self.close()

    def offer(self, data: bytes) -> bool:
        """Send, or return False if the line is still busy with earlier bytes. What arrives is dropped."""
        try:
            self._serial.reset_input_buffer()
            if self._serial.out_waiting > len(data):
                return False
            try:
                self._serial.write(data)
            except serial.SerialTimeoutException:
                self._serial.reset_output_buffer()
                return False
        except _FAILURES:
            self.close()
        return True

    def close(self) -> None:
        self.fault = f"lost {self.path}: waiting for it to come back"
        self._serial.close()

    def open(self) -> bool:
        try:
            self._serial.open()
        except ValueError as error:
            raise InputError(f"{self.path} cannot be set to baud {self.baud}") from error
        except _FAILURES as error:
            self.fault = f"cannot open {self.path}: {_reason(error)}"
            time.sleep(RETRY_PERIOD)
            return False
        self.fault = ""
        return True


def _reason(error: Exception) -> str:
    if sys.platform == "win32":  # there pyserial gives the system's words, and no number
        return str(error)
    number = error.args[0] if isinstance(error.args[0], int) else errno.ENOTTY
    return _REMEDIES.get(number, os.strerror(number))
