"""MCAP and sqlite3 files, read even if the recorder could not define one topic's type.

It then writes the encoding `unknown`, for which the library's own readers refuse the whole file.
"""

import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection, ConnectionExtRosbag2, MessageDefinition, MessageDefinitionFormat
from rosbags.rosbag2.metadata import parse_qos
from rosbags.rosbag2.storage_mcap import McapReader, Schema

_FORMATS = {
    "ros2msg": MessageDefinitionFormat.MSG,
    "ros2idl": MessageDefinitionFormat.IDL,
    "omgidl": MessageDefinitionFormat.IDL,
}
_UNDEFINED = MessageDefinition(MessageDefinitionFormat.NONE, "")


class _Schemas(dict[int, Schema]):
    def __setitem__(self, key: int, schema: Schema) -> None:
        super().__setitem__(key, schema if schema.encoding in _FORMATS else schema._replace(encoding=""))


class Mcap(McapReader):
    def __init__(self, path: Any) -> None:
        super().__init__(path)
        self.schemas = _Schemas()


class Sqlite:
    def __init__(self, path: Path) -> None:
        self._path, self.connections = path, list[Connection]()

    def open(self) -> None:
        uri = f"{self._path.resolve().as_uri()}?mode=ro&immutable=1"
        self._database = database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        definitions: dict[str, MessageDefinition] = {}
        if database.execute("PRAGMA table_info(message_definitions)").fetchall():  # since ROS 2 Iron
            query = "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions"
            for kind, encoding, text in database.execute(query):
                if encoding in _FORMATS:
                    definitions.setdefault(kind, MessageDefinition(_FORMATS[encoding], text))
        counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
        topics = database.execute("SELECT * FROM topics")
        for row in topics:
            topic = dict(zip((column[0] for column in topics.description), row, strict=True))
            key, name, kind = topic["id"], topic["name"], topic["type"]
            qos = parse_qos(topic.get("offered_qos_profiles", ""))
            extra = ConnectionExtRosbag2(topic["serialization_format"], qos)
            self.connections.append(
                Connection(
                    key, name, kind, definitions.get(kind, _UNDEFINED), "", counts.get(key, 0), extra, self
                )
            )

    def close(self) -> None:
        self._database.close()

    def messages(
        self, connections: Collection[Connection], *_: None
    ) -> Iterator[tuple[Connection, int, bytes]]:
        by_id = {connection.id: connection for connection in connections}
        query = "SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({}) ORDER BY timestamp"
        for key, received, data in self._database.execute(query.format(",".join("?" * len(by_id))), [*by_id]):
            yield by_id[key], received, data
