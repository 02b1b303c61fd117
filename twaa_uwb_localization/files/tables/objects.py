"""JSON lines as a table: a column for each path of keys, and a row for each object in a list."""

import json
import logging
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.tables.text import line_blocks

MAX_KEYS = 4096
_BLOCK = 1 << 18  # characters

_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
_log = logging.getLogger(__name__)


def are_objects(lines: list[str]) -> bool:
    return 2 * sum(line.lstrip("[ \t").startswith('{"') or line.startswith('{ "') for line in lines) > sum(
        bool(line.strip("[] \t")) for line in lines
    )


def object_keys(path: Path) -> tuple[str, ...]:
    """Of the whole file, since an anchor may first be heard at its end."""
    return _keys(Path(path), (status := Path(path).stat()).st_mtime_ns, status.st_size)


def object_lines(path: Path, keys: list[str]) -> Iterator[tuple[list[int], list[str]]]:
    """Blocks of CSV lines, and the number of the line that each came from."""
    rows = _rows(path)
    while block := list(islice(rows, _BLOCK // len(keys))):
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
    first = 1
    for lines in line_blocks(path, _BLOCK):
        for number, line in enumerate(lines, first):
            if "{" not in line and "}" not in line:  # a title, or what a device prints as it starts
                continue
            try:
                yield from ((number, row) for row in _flat(_decode(line.strip("[], \t")), ""))
            except (ValueError, RecursionError) as error:
                if number < first + len(lines) - 1:
                    raise InputError(f"{path}, line {number} is not one JSON object: {error}") from None
                if warn:
                    _log.warning("%s: line %d was cut off, and is left out", path, number)
        first += len(lines) - 1


def _flat(value: Any, key: str) -> list[dict[str, str]]:
    if isinstance(value, list):
        if value and all(isinstance(item, dict) for item in value):
            return [row for item in value for row in _flat(item, key)]
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return [{key: "" if value is None else " ".join(str(value).splitlines())}]
    parts = [_flat(item, f"{key}.{name}" if key else str(name)) for name, item in value.items()]
    shared = {name: cell for rows in parts if len(rows) == 1 for name, cell in rows[0].items()}
    return [shared | row for rows in parts if len(rows) > 1 for row in rows] or [shared]
