"""Names, numbers and mappings from YAML nodes, so that ids stay text and every error has a line."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

import yaml

from twaa_uwb_localization.files.tables.text import MAX_NAME

MAX_DEPTH = 12
MAX_COORDINATE = 1e8  # m; UTM and earth-centred coordinates fit

Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


class SiteError(Exception):
    def __init__(self, where: Any, problem: str) -> None:
        super().__init__(f"line {where.start_mark.line + 1}: {problem}")


def check_depth(text: str) -> None:
    """Composing recurses, so depth is checked first. Aliases cost nothing: they stay references."""
    depth = 0
    for event in yaml.parse(text, Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise SiteError(event, f"nested more than {MAX_DEPTH} levels deep")


def has_key(node: yaml.Node, *names: str) -> bool:
    return isinstance(node, yaml.MappingNode) and any(as_name(key).lower() in names for key, _ in node.value)


def _is_null(node: yaml.Node | None) -> bool:
    return node is None or (isinstance(node, yaml.ScalarNode) and not node.style and node.value in _NULLS)


def named(node: Any, what: str, most: int) -> dict[str, yaml.Node]:
    if _is_null(node):
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise SiteError(node, f"{what} must hold `name: value` entries, with a space after each colon")
    if len(node.value) > most:
        raise SiteError(node, f"{what}: {len(node.value)} entries, and the limit is {most}")
    entries = {}
    for key, value in node.value:
        name = as_name(key)
        if name in entries:
            raise SiteError(key, f"{name!r} appears twice in {what}")
        entries[name] = value
    return entries


def keyed(node: Any, what: str, required: Collection[str], optional: Collection[str]) -> dict[str, yaml.Node]:
    known = [*required, *optional]
    if "position" in known and (isinstance(node, yaml.SequenceNode) or has_key(node, "x")):
        return {"position": node}  # A0: [0, 0, 2.5]
    keys = {}
    for place, (typed, value) in enumerate(named(node, what, 100).items()):
        key, where = typed.lower(), node.value[place][0]
        if key not in known:
            close = get_close_matches(key, known, 1)
            hint = f"did you mean {close[0]!r}?" if close else "expected " + ", ".join(known)
            raise SiteError(where, f"unknown key {typed!r} in {what}; {hint}")
        if key in keys:
            raise SiteError(where, f"{key!r} appears twice in {what}")
        if not _is_null(value):
            keys[key] = value
    for key in required:
        if key not in keys:
            raise SiteError(node, f"{what} has no {key}")
    return keys


def as_name(node: yaml.Node) -> str:
    text = node.value.strip() if isinstance(node, yaml.ScalarNode) else ""
    if not 0 < len(text) <= MAX_NAME or not text.isprintable():
        raise SiteError(node, f"expected a name of 1 to {MAX_NAME} printable characters")
    return text


def as_frame(node: yaml.Node | None) -> str | None:
    return as_name(node).lstrip("/") if node else None


def as_bounds(node: yaml.Node | None, what: str, limit: float) -> tuple[float, float] | None:
    bounds = as_numbers(node, what, "lowest, highest", limit) if node else None
    if bounds and bounds[0] > bounds[1]:
        raise SiteError(node, f"the {what} must give the lower bound first")
    return bounds


def as_numbers(node: yaml.Node, what: str, layout: str, limit: float = MAX_COORDINATE) -> Any:
    if layout == "x, y, z" and has_key(node, "x"):
        keys = keyed(node, f"the {what}", tuple("xyz"), ())
        return tuple(as_number(keys[axis], what, limit) for axis in "xyz")
    if not isinstance(node, yaml.SequenceNode) or len(node.value) != layout.count(",") + 1:
        raise SiteError(node, f"the {what} must be [{layout}], with points for decimals")
    return tuple(as_number(item, what, limit) for item in node.value)


def as_number(node: yaml.Node, what: str, limit: float) -> float:
    if not isinstance(node, yaml.ScalarNode):
        raise SiteError(node, f"expected a number in the {what}")
    try:
        number = float(node.value.replace(".inf", "inf").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise SiteError(node, f"{node.value[:40]!r} in the {what} is not a number") from None
    if not abs(number) <= limit:
        raise SiteError(node, f"{node.value[:40]!r} in the {what} is not a number within +-{limit:g}")
    return number
