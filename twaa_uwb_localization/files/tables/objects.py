"""JSON objects as a table: a column for each path of keys, and a row for each object in a list."""

import json
import logging
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.tables.text import line_blocks

MAX_KEYS = 4096
MAX_OBJECT = 2_000_000  # characters
_OPENING = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_BLOCK = 1 << 18  # characters

_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode
_log = logging.getLogger(__name__)


def are_objects(lines: list[str]) -> bool:
    """Whether the text opens as JSON objects do, or most of its lines do."""
    opened = sum(bool(_OPENING.match(line)) for line in lines)
    return bool(_OPENING.match("".join(lines))) or 2 * opened > sum(bool(line.strip()) for line in lines)


def object_keys(path: Path) -> tuple[str, ...]:
    """Of the whole file, since an anchor may first be heard at its end."""
    return _keys(Path(path), (status := Path(path).stat()).st_mtime_ns, status.st_size)


def object_lines(path: Path, keys: list[str]) -> Iterator[tuple[list[int], list[str]]]:
    """Blocks of CSV lines, and the number of the line that each came from."""
    rows = _rows(path)
    while block := list(islice(rows, _BLOCK // max(len(keys), 1))):
        cells = ((row.get(key, "").replace('"', '""') for key in keys) for _, row in block)
        yield [number for number, _ in block], ['"' + '","'.join(row) + '"' for row in cells]


@lru_cache(8)  # a header is sought several times
def _keys(path: Path, *_version: int) -> tuple[str, ...]:
    keys: dict[str, str] = {}
    for _, row in _rows(path, warn=True):
        keys |= row
        if len(keys) > MAX_KEYS:
            raise InputError(f"{path} has more than {MAX_KEYS:,} different keys")
    return tuple(keys)


def _rows(path: Path, warn: bool = False) -> Iterator[tuple[int, dict[str, str]]]:
    """What stands between the objects is skipped: a list's commas, a title, or what a device prints."""
    text, number, problem = "", 1, None
    for lines in line_blocks(path, _BLOCK):
        text, end, counted, problem = text + "\n".join(lines), 0, 0, None
        while not problem and (start := text.find("{", end)) >= 0:
            number, counted = number + text.count("\n", counted, start), start
            try:
                value, end = _decode(text, start)
                yield from ((number, row) for row in flat_rows(value))
            except json.JSONDecodeError as error:
                problem = error  # or the object goes on in the next block
            except RecursionError:
                raise InputError(f"{path}, line {number} is nested too deeply") from None
        kept = counted if problem else len(text)
        is_unended = problem and "\n" not in text[problem.pos :]
        if problem and not (is_unended and len(text) - kept <= MAX_OBJECT):
            cause = f"it has more than {MAX_OBJECT:,} characters" if is_unended else problem.msg
            raise InputError(f"{path}, line {number} is not one JSON object: {cause}")
        text, number = text[kept:], number + text.count("\n", counted, kept)
    if problem and "\n" in text.rstrip():
        raise InputError(f"{path} ends in the middle of the JSON object of line {number}")
    if problem and warn:
        _log.warning("%s: line %d was cut off, and is left out", path, number)


def flat_rows(value: Any, key: str = "") -> list[dict[str, str]]:
    if isinstance(value, list):
        if value and all(isinstance(item, dict) for item in value):
            return [row for item in value for row in flat_rows(item, key)]
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return [{key: "" if value is None else " ".join(str(value).splitlines())}]
    parts = [flat_rows(item, f"{key}.{name}" if key else str(name)) for name, item in value.items()]
    shared = {name: cell for rows in parts if len(rows) == 1 for name, cell in rows[0].items()}
    return [shared | row for rows in parts if len(rows) > 1 for row in rows] or [shared]
