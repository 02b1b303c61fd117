"""JSON objects out of a stream: one a line, over several lines, or with nothing between them."""

import json
import re
from abc import abstractmethod
from typing import Any

from twaa_uwb_localization.devices.protocol import Protocol, Report
from twaa_uwb_localization.errors import InputError

LONGEST = 65_536  # bytes
DEEPEST = 16
MOST_VALUES = 4096
LONGEST_KEY = 100

_TOO_LONG = f"JSON of over {LONGEST:,} bytes"
_TOO_DEEP = f"JSON that is nested over {DEEPEST} deep"
_OPENING = re.compile(r"\{|\[\s*(?:[{\[]|\Z)")
_PUNCTUATION = re.compile(r'["\[\]}]')
# After a broken record, an object may be a part of it, which names no tag. These places cannot be.
_FRESH_START = re.compile(r"\n(?=[^\s\]},\"])|[\]}][ \t]*(?=[{\[])")
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode


class JsonProtocol(Protocol):
    """Words between the records are skipped: a boot message, an HTTP head, or a topic."""

    names_tag = False

    def __init__(self) -> None:
        super().__init__()
        self._text = ""  # a character for each byte
        self._is_lost = False

    def feed(self, data: bytes) -> list[Report]:
        text, at, reports = self._text + data.decode("latin-1"), 0, []
        # No number or word is cut before here, so an error there means only that more must come.
        whole = text[: max(map(text.rfind, "}]\n")) + 1]
        while at < len(text):
            if self._is_lost:
                if not (fresh := _FRESH_START.search(text, at)):
                    at = len(text) - 1
                    break
                at, self._is_lost = fresh.end(), False
            opening = _OPENING.search(text, at)
            start = opening.start() if opening else len(text)
            if torn := _PUNCTUATION.search(text, max(at, text.rfind("\n", at, start)), start):
                at, self._is_lost = torn.start(), True
                self.malformed += torn[0] in '"}'
                continue
            at = start
            try:
                value, end = _decode(whole, start)
            except json.JSONDecodeError as error:
                if error.pos < len(whole) and not error.msg.startswith("Unterminated"):
                    self._skip()
                    if '":' in whole[start : error.pos]:  # not noise, as from a wrong baud rate
                        self.notice = f"it is not valid JSON at {whole[error.pos : error.pos + 20]!a}"
                elif len(text) - start > LONGEST:
                    self._skip(_TOO_LONG)
                else:
                    break
            except RecursionError:
                self._skip(_TOO_DEEP)
            else:
                if not (self.records or self.malformed) and text.startswith((",", "]", "}"), end):
                    self._skip()  # the stream was joined within a record
                else:
                    reports += self._take(value, text[start:end])
                at = end
        self._text = text[at:]
        return reports

    def end_message(self) -> list[Report]:
        self.malformed += bool(self._text) and not self._is_lost
        self._text, self._is_lost = "", False
        return []

    @abstractmethod
    def _read_object(self, value: Any) -> list[Report]:
        """Its numbers are text. Raises ValueError if it cannot be read."""

    def _skip(self, excess: str = "") -> None:
        self.malformed, self._is_lost, self.excess = self.malformed + 1, True, excess or self.excess

    def _take(self, value: Any, text: str) -> list[Report]:
        if excess := _TOO_LONG if len(text) > LONGEST else _excess(value):
            self.malformed, self.excess = self.malformed + 1, excess
            return []
        try:
            return self._read_object(value if text.isascii() else _decode(text.encode("latin-1").decode())[0])
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            self.malformed += 1
            self.notice = str(error) if isinstance(error, InputError) else ""
            return []


def _excess(value: Any) -> str:
    level, count = [value], 0
    for _ in range(DEEPEST):
        if any(len(key) > LONGEST_KEY for each in level if isinstance(each, dict) for key in each):
            return f"JSON with a key of over {LONGEST_KEY} characters"
        parts = [part for each in level for part in (each.values() if isinstance(each, dict) else each)]
        if (count := count + len(parts)) > MOST_VALUES:
            return f"JSON with over {MOST_VALUES:,} values"
        if not (level := [part for part in parts if isinstance(part, (dict, list))]):
            return ""
    return _TOO_DEEP
