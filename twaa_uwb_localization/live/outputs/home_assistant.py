"""What makes a body appear in Home Assistant, by its MQTT discovery."""

import json
from collections.abc import Iterator
from hashlib import sha256

from twaa_uwb_localization.site import Site

DISCOVERY = "homeassistant"


def announcements(site: Site, body: str, topic: str, status: str) -> Iterator[tuple[str, str]]:
    """Topics and payloads to retain. Sensors, since a device tracker is to lose its named places."""
    device = "twaa_" + sha256(topic.encode()).hexdigest()[:16]  # its ids take few characters
    own = f"{topic}/status"
    tracked = {"state_topic": own, "payload_on": "online", "payload_off": "offline"}
    entities = [("binary_sensor", "tracked", {**tracked, "device_class": "presence"}, [status])]
    for key, named in (("zone", site.zones), ("floor", site.floors)):
        if named:
            template = f"{{{{ value_json.{key} or 'elsewhere' }}}}"
            entities.append(
                ("sensor", key, {"state_topic": f"{topic}/place", "value_template": template}, [status, own])
            )
    for kind, key, state, needs in entities:
        config = {
            "name": key.capitalize(),
            "unique_id": f"{device}_{key}",
            "device": {"identifiers": [device], "name": body},
            "availability": [{"topic": each} for each in needs],
            "availability_mode": "all",
            **state,
        }
        yield f"{DISCOVERY}/{kind}/{device}/{key}/config", json.dumps(config)
