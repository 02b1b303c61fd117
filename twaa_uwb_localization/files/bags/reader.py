"""Bags of ROS 1 and ROS 2 as streams of messages."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path, PurePosixPath
from typing import Any, Self

from rosbags import interfaces
from rosbags.typesys.store import Typestore

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.bags.definitions import (
    field_paths,
    stores_for,
    todays_name,
    todays_store,
    typestore,
)
from twaa_uwb_localization.files.bags.storage import open_storages

_LISTED_TOPICS = 60
_SLACKS = range(4, 65, 4)  # bytes: rclpy's serialize_message leaves some unused behind empty arrays


@dataclass(frozen=True)
class Topic:
    type: str  # such as sensor_msgs/msg/Range
    count: int
    latched: bool


class Bag:
    """An open bag: a folder, or one .mcap, .db3 or .bag file. Use it in a `with` block."""

    def __init__(self, path: Path, namespace: str | None = None) -> None:
        self.path = Path(path)
        self.namespace = namespace or ""
        self.topics: dict[str, Topic] = {}
        self.is_ros1 = self.path.suffix == ".bag" and not self.path.is_dir()
        self._connections: dict[str, interfaces.Connection] = {}  # the first of each topic
        self._stores: dict[str, list[Typestore]] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            try:
                self._storages = open_storages(self.path, stack)
            except Exception as error:  # each storage and compression library has its own
                raise self._damaged(error) from error
            for connection in (item for storage in self._storages for item in storage.connections):
                if connection.msgcount:
                    self._list(connection)
            home = PurePosixPath("/", self.namespace)
            if self.namespace and not any(home in PurePosixPath("/", name).parents for name in self.topics):
                raise self.lacks(f"namespace {self.namespace!r}")
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """Topic, receive time in nanoseconds and serialized message, in order of receipt."""
        for storage in self._storages:
            connections = [
                item
                for item in storage.connections
                if item.topic in topics
                and item.msgcount
                and item.msgtype == self._connections[item.topic].msgtype
            ]
            try:
                # The library takes an empty list for "all".
                for connection, received, data in storage.messages(connections) if connections else ():
                    yield connection.topic, received, data
            except Exception as error:
                raise self._damaged(error) from error

    def decode(self, topic: str, data: bytes) -> Any:
        """A message with at least today's fields. Raises InputError if it is not of the topic's type."""
        kind, stores = self._connections[topic].msgtype, self._stores_of(topic)
        for store, slack in chain(product(stores, [0]), product(stores, () if self.is_ros1 else _SLACKS)):
            try:
                deserialize = store.deserialize_ros1 if self.is_ros1 else store.deserialize_cdr
                message = deserialize(data[:-slack] if slack else data, kind)
            except Exception:  # generated code: anything from struct.error to AssertionError
                continue
            if store is not stores[0]:
                stores.sort(key=lambda other: other is not store)
            return message
        raise InputError(f"a message on {topic} is not a {kind}")

    def as_today(self, topic: str, data: bytes) -> bytes:
        """A message as ROS 2 serializes today's form of its type, whichever form the bag holds."""
        kind, stores = self.topics[topic].type, self._stores_of(topic)
        message = self.decode(topic, data) if self.is_ros1 or stores not in ([], [typestore()]) else None
        if not message or (stores[0] is typestore() and not self.is_ros1):
            return bytes(data)
        try:
            return bytes(todays_store(kind, stores[0]).serialize_cdr(message, kind))
        except Exception as error:
            raise InputError(f"a message on {topic} does not fit today's {kind}") from error

    def fields(self, topic: str) -> list[str]:
        """The paths to a topic's numbers and texts; none if the bag does not define its type."""
        stores = self._stores_of(topic)
        return list(field_paths(stores[0], self._connections[topic].msgtype)) if stores else []

    def find(self, name: str, types: Collection[str]) -> str | None:
        """The topic that a name means. A relative one is sought in the namespace, above it, then below it."""
        home = PurePosixPath("/", self.namespace)
        for namespace in (home, *home.parents):
            exact = str(namespace / name)
            for topic in (exact, exact[1:]):
                if topic in self.topics and self.topics[topic].type in types:
                    return topic
        if name.startswith("/"):
            return None
        below = [
            topic
            for topic, held in self.topics.items()
            if held.type in types and topic.endswith("/" + name) and home in PurePosixPath(topic).parents
        ]
        if len(below) > 1:
            raise InputError(f"{self.path} holds {' and '.join(below)}: choose one with --namespace")
        return below[0] if below else None

    def stay_beside(self, topic: str | None) -> None:
        """Unless a namespace was chosen, take that of this topic, so that two robots' topics never mix."""
        if topic and not self.namespace:
            self.namespace = topic.rpartition("/")[0]

    def require(self, name: str, types: Collection[str]) -> str:
        if topic := self.find(name, types):
            return topic
        raise self.lacks(f"{' or '.join(_short(kind) for kind in types)} topic {name!r}")

    def lacks(self, what: str, advice: str = "") -> InputError:
        """The error for something that is not in the bag, with the list of what is."""
        held = [
            f"{name} ({_short(topic.type)}, {topic.count})" for name, topic in sorted(self.topics.items())
        ]
        more = f" and {len(held) - _LISTED_TOPICS} more" if len(held) > _LISTED_TOPICS else ""
        listing = ", ".join(held[:_LISTED_TOPICS]) or "no messages"
        return InputError(f"{self.path} has no {what}. It holds {listing}{more}{advice}")

    def _list(self, connection: interfaces.Connection) -> None:
        profiles = getattr(connection.ext, "offered_qos_profiles", [])
        latched = any(qos.durability == interfaces.QosDurability.TRANSIENT_LOCAL for qos in profiles)
        kind = todays_name(self._connections.setdefault(connection.topic, connection).msgtype)
        earlier = self.topics[connection.topic].count if connection.topic in self.topics else 0
        self.topics[connection.topic] = Topic(kind, earlier + connection.msgcount, latched)

    def _stores_of(self, topic: str) -> list[Typestore]:
        if topic not in self._stores:
            connection = self._connections[topic]
            self._stores[topic] = list(stores_for(connection.msgtype, connection.msgdef))
        return self._stores[topic]

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.path} is not a readable ROS {1 if self.is_ros1 else 2} bag: {error}")


def _short(message_type: str) -> str:
    return message_type.rpartition("/")[2]
