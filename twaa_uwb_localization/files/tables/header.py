"""The header of a table as it was saved: where it is, its separator, and which column is which."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from operator import eq
from pathlib import Path

from twaa_uwb_localization.files.fields.layout import SIZES, split_sign, unit_word
from twaa_uwb_localization.files.tables.objects import are_objects, object_keys
from twaa_uwb_localization.files.tables.text import COMMENT_MARKS, bare_cells, cells_of, line_blocks

MAX_TITLE_LINES = 100
RANGE_TO = "range to "  # before an anchor's id, it names that anchor's own column

_SYNONYMS = {"time": "timestamp stamp", "range": "distance", "tag": "tag_id", "anchor": "anchor_id"}
_VECTORS = {  # ours, then theirs; the last of the IMU's are EuRoC's
    "{}": "t{} p{} p_{} pos_{} position_{}",
    "a{}": "a_{} acc_{} accel_{} linear_acceleration_{} a_rs_s_{}",
    "g{}": "g_{} w{} gyro_{} angular_velocity_{} w_rs_s_{}",
    "q{}": "q_{} orientation_{}",
}
_LOOSE = {  # only where no column has the proper name
    "time": "t time_stamp",
    "range": "dist",
    "tag": "tagid",
    "anchor": "anchorid",
    "id": "anchor anchor_id name",
    "yaw": "theta",
    **{ours.format(axis): theirs.replace("{}", axis) for ours, theirs in _VECTORS.items() for axis in "xyzw"},
}
_LOOSE["z"] += " height"
_LAST = {  # only where no column has even a loose name
    "time": "ts clock",
    "tag": "from initiator anchor_a anchor_1",
    "anchor": "to responder anchor_b anchor_2 peer node node_id beacon beacon_id id",
    "id": "node node_id beacon beacon_id address label",
    "latitude": "lat",
    "longitude": "lon lng long",
    **{
        f"t{number}": name
        for number, name in enumerate(["poll_tx", "poll_rx", "resp_tx", "resp_rx", "final_tx", "final_rx"], 1)
    },
}
_SEPARATORS = ",;\t| "
_UNIT_WORDS = {word for sizes in SIZES.values() for word in sizes}
_SUFFIXES = _UNIT_WORDS - {"min", "h", "d"}  # range_min is not in minutes


@dataclass
class Header:
    """`Range (mm)` and `range_mm` are both the column range, in mm."""

    cells: list[str]
    separator: str
    line: int  # the last that is not data
    fields: Mapping[str, str]  # the user's names for columns
    is_strict: bool = False  # as in a .tum: every row is whole, and may end in a comment
    is_json: bool = False
    width: int = 0  # of the widest of the first rows, if any were seen

    def __post_init__(self) -> None:
        self.units = [""] * len(self.cells)
        self._whole: dict[str, list[int]] = defaultdict(list)
        self._stems: dict[str, list[int]] = defaultdict(list)
        self._near: dict[str, list[int]] = defaultdict(list)  # POSX is near pos_x, and so is pose.pos.x
        for place, cell in enumerate(self.cells):
            words = _plain(cell).split("_")
            self._whole["_".join(words)].append(place)
            self.units[place], cut = bracketed(cell), 0
            if not self.units[place]:
                cut = next((n for n in (-2, -1) if words[:n] and "".join(words[n:]) in _SUFFIXES), 0)
            if cut:
                self.units[place] = "_".join(words[cut:])
                self._stems["_".join(words[:cut])].append(place)
            for tail in [
                cell,
                *(cell.split(".", depth)[-1] for depth in range(1, min(cell.count("."), 6) + 1)),
            ]:
                if len(near := "".join(_plain(tail).split("_")[: cut or None])) > 1:
                    self._near[near].append(place)

    def places(self, name: str) -> list[int]:
        """The columns that have the best claim to be this one."""
        if name in self.fields:
            if exact := [place for place, cell in enumerate(self.cells) if cell.strip() == self.fields[name]]:
                return exact
            return self._claims([_plain(self.fields[name]) or "?"])
        if name.startswith(RANGE_TO):
            own = _plain(name.removeprefix(RANGE_TO))
            words = ("range", "distance", "dist", "ranges", "distances")
            worded = [f"{word}_{own}" for word in words] + [f"{own}_{word}" for word in words]
            return self._claims([own]) or self._claims(worded) or self._nearly(worded) or self._nearly([own])
        tiers = [
            [name, *_SYNONYMS.get(name, "").split()],
            *(more.get(name, "").split() for more in (_LOOSE, _LAST)),
        ]
        if found := self._claims(tiers[0]) or self._claims(tiers[1]):
            return found
        if name in ("tag", "anchor") and len(self.lacks(("range", "t1", "difference"))) == 3:
            tiers.pop()  # anchor_1 may then be an anchor's own column
        for spellings in tiers:
            if near := self._nearly(spellings):
                return near
        return self._left_over() if name == "id" else []

    def sign(self, name: str) -> float:
        """-1 for a column that the user maps with a minus, as in az=-az."""
        theirs = self.fields.get(name, "")
        return 1.0 if theirs in map(str.strip, self.cells) else split_sign(theirs)[0]

    def unit(self, name: str) -> str:
        """As the user's mapping states it, as in range=dis (mm), or else the header."""
        return bracketed(self.fields.get(name, "")) or self.units[self.places(name)[0]]

    def _claims(self, spellings: list[str]) -> list[int]:
        for index in (self._whole, self._stems):
            if found := [place for spelling in spellings for place in index.get(spelling, ())]:
                return found
        return []

    def _nearly(self, spellings: list[str]) -> list[int]:
        return sorted({place for word in spellings for place in self._near.get(word.replace("_", ""), ())})

    def _left_over(self) -> list[int]:
        """The only column beside x, y and z holds their ids, whatever its name."""
        taken = {place for axis in "xyz" for place in self.places(axis)}
        left = [place for place in range(len(self.cells)) if place not in taken]
        left = [place for place in left if self.cells[place].strip()] or left[:1]
        return left if len(taken) == 3 and len(left) == 1 and (self.cells[left[0]] or not left[0]) else []

    def lacks(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.places(name)]

    def is_repeated_by(self, cells: list[str]) -> bool:
        return len(cells) == len(self.cells) and all(map(eq, map(_plain, cells), map(_plain, self.cells)))


def find_header(path: Path, required: Collection[str], fields: Mapping[str, str] | None = None) -> Header:
    """The first row that names every required column; failing that, the one that comes closest."""
    lines, fields = first_lines(path), fields or {}
    if are_objects(lines):
        return Header(list(object_keys(path)), ",", 0, fields, is_json=True)

    def rank(header: Header) -> tuple[int, bool]:
        """Among equals, a row of words above as many cells with digits."""
        below = "".join(lines[header.line : header.line + 1])
        is_worded = len(header.cells) > 1 and not any(re.match(r"\W*\d", cell) for cell in header.cells)
        fits = len(cells_of(below, header.separator)) == len(header.cells) and re.search(r"\d", below)
        return len(header.lacks(required)), not (is_worded and fits)

    def surplus(header: Header) -> int:
        """A remark that happens to name the columns has other words too."""
        fitted = _fitted(header, lines[header.line :])
        return abs(len(fitted.cells) - fitted.width)

    best = Header([], ",", 0, {})
    least = rank(best)
    for number, line in enumerate(lines, 1):
        header = min((Header(_names(line, mark), mark, number, fields) for mark in _SEPARATORS), key=rank)
        own = rank(header)
        if own < least or (own == least and not own[0] and surplus(header) < surplus(best)):
            best, least = header, own
        if not least[0] and not (least[1] and "".join(lines[number : number + 1]).startswith(COMMENT_MARKS)):
            break
    best = _fitted(best, lines[best.line :])
    below = "".join(lines[best.line : best.line + 1])
    units = [cell.strip(" ()[]-:") for cell in cells_of(below.lstrip("#%/"), best.separator)]
    is_units = len(units) == len(best.cells) and not re.search(r"(?<![\^s])[0-9]", below)  # but for m/s^2
    are_known = _SUFFIXES & set(map(unit_word, units)) or set(units) <= {"", *_UNIT_WORDS}
    if is_units and are_known and not best.is_repeated_by(units):
        best.units = [unit or stated for unit, stated in zip(units, best.units, strict=True)]
        best.line += 1
    return best


def _names(line: str, separator: str) -> list[str]:
    """Between spaces, a unit in brackets belongs to the name before it."""
    if separator == " " and '"' not in line:
        return re.findall(r"[^\s(\[]*(?:\s*(?:\([^()]*\)|\[[^\[\]]*\]))+|\S+", line.strip())
    return cells_of(line, separator)


def _fitted(header: Header, below: list[str]) -> Header:
    """A header in a comment may have a mark and a label in front, and another separator than its rows."""
    rows = [line for line in below if re.search(r"\d", line) and not line.lstrip().startswith(COMMENT_MARKS)]
    if not (rows and header.cells):
        return header
    widths = {mark: max(len(cells_of(line, mark)) for line in rows) for mark in ",;\t|"}
    widths[" "] = max(len(cells_of(bare_cells(line), " ")) for line in rows)
    separator = header.separator if widths[header.separator] > 1 else max(widths, key=widths.__getitem__)
    surplus = header.cells[: max(len(header.cells) - widths[separator], 0)]
    if header.separator == " " and not _are_numbered(rows):  # else the mark may head the rows' numbers
        surplus = surplus or [cell for cell in header.cells[:1] if cell in COMMENT_MARKS]
    labels = [place for place, cell in enumerate(surplus, 1) if re.fullmatch(r"\s*[^\w\s]+\s*|.*:", cell)]
    cells = header.cells[max(labels, default=0) :]
    return Header(cells, separator, header.line, header.fields, width=widths[separator])


def _are_numbered(rows: list[str]) -> bool:
    firsts = [row.split()[0] for row in rows]
    return all(map(str.isdecimal, firsts)) and abs(float(firsts[-1]) - float(firsts[0])) < len(rows)


def is_headerless(path: Path) -> bool:
    """Whether every line holds measurements, which leaves none that could name the columns."""
    lines = filter(str.strip, first_lines(path))
    return all(re.search(r"^\W*\d|\d\.\d", line) for line in lines)


def first_lines(path: Path) -> list[str]:
    lines = (line for block in line_blocks(path, 1 << 14) for line in (block if block[-1] else block[:-1]))
    return list(islice(lines, MAX_TITLE_LINES + 2))


def _plain(cell: str) -> str:
    """The words before any unit. An index, as in ranges[0], is a word."""
    return "_".join(re.findall(r"[^\W_]+", re.split(r"\(|\[(?!\d+\])", cell.lower())[0]))


def bracketed(cell: str) -> str:
    match = re.search(r"(?:\(|\[(?!\d+\]))([^)\]]*)", cell)
    return match[1].strip(" -") if match else ""
