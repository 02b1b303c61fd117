"""What `track --mqtt` publishes, through a real broker."""

import json
import re
import signal
import time
import tracemalloc
from contextlib import closing

import pytest
from network_support import wait_for

from twaa_uwb_localization.cli.consumers import _broker
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.live.outputs import mqtt
from twaa_uwb_localization.site import Body, Floor, Site, Zone

SITE = Site(
    {},
    {"cart": Body({}), "a/+#": Body({})},
    floors={"ground": Floor(0.0)},
    zones={"kitchen": Zone(((0, 0), (1, 0), (0, 1)))},
)


def cells(body="cart", status="ok", zone="kitchen", **more):
    return {"time": time.time(), "body": body, "status": status, "floor": "ground", "zone": zone, **more}


def publisher(mosquitto, home_assistant=False):
    address = mqtt.publishing_address(f"{mosquitto.url}/hall/")
    return closing(mqtt.Publisher(address, SITE, home_assistant))


def newest(client):
    return {message.topic: message.payload.decode() for message in client.messages[:]}


def wait_until(client, topic, payload):
    wait_for(lambda: newest(client).get(topic) == payload)


def test_a_body_is_online_with_its_place_only_while_its_fixes_are_good(mosquitto, monkeypatch):
    client = mosquitto.start().client("#")
    with publisher(mosquitto) as out:
        wait_until(client, "hall/cart/status", "offline")
        out.tell(doubtful := cells(status="inconsistent"))
        out.tell(cells("a/+#", zone=None))
        wait_until(client, "hall/a%2F%2B%23/status", "online")
        assert json.loads(newest(client)["hall/cart/fix"]) == doubtful
        assert newest(client)["hall/cart/status"] == "offline" and "hall/cart/place" not in newest(client)

        out.tell(cells())
        wait_until(client, "hall/cart/status", "online")
        late = mosquitto.client("hall/cart/#")
        wait_for(lambda: len(late.messages) == 2)
        place = '{"floor": "ground", "zone": "kitchen"}'
        assert newest(late) == {"hall/cart/status": "online", "hall/cart/place": place}  # and no old fix

        monkeypatch.setattr(mqtt, "SILENCE", (0.1, 0.1))
        wait_until(client, "hall/cart/status", "offline")
        assert newest(client)["hall/status"] == "online"
    wait_until(client, "hall/status", "offline")
    assert all(topic.startswith("hall/") for topic in newest(client))


def test_a_restarted_broker_gets_the_states_and_the_events_that_it_missed(mosquitto, caplog):
    client = mosquitto.start().client("#")
    with publisher(mosquitto) as out:
        wait_until(client, "hall/status", "online")
        mosquitto.kill()
        wait_for(lambda: "lost" in caplog.text)
        out.tell(cells())
        out.tell_event(event := {"time": 5.0, "body": "cart", "event": "enter", "zone": "kitchen"})
        with out._lock:  # which holds it back until someone listens
            client = mosquitto.start().client("#")
            client.publish("hall/ghost/status", "online", qos=1, retain=True).wait_for_publish()
        wait_until(client, "hall/cart/event", json.dumps(event))
        assert newest(client)["hall/status"] == "online" and "hall/cart/fix" not in newest(client)
        assert "kitchen" in newest(client)["hall/cart/place"]
        wait_until(client, "hall/ghost/status", "offline")  # as a killed run had left it
        out.tell(fix := cells())
        wait_until(client, "hall/cart/fix", json.dumps(fix))


def test_a_broker_that_stops_reading_costs_no_growing_memory(mosquitto, monkeypatch):
    monkeypatch.setattr(mqtt, "MOST_UNSENT", 50)
    client = mosquitto.start().client("hall/+/status")
    with publisher(mosquitto) as out:
        wait_until(client, "hall/cart/status", "offline")
        mosquitto.process.send_signal(signal.SIGSTOP)
        tracemalloc.start()
        for _ in range(1000):
            out.tell(cells(status="no_fix", padding="x" * 20_000))
            time.sleep(0)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        out.tell(cells())
        mosquitto.process.send_signal(signal.SIGCONT)
        assert held < 2e6 and "does not keep up" in out.fault()
        wait_until(client, "hall/cart/status", "online")


def test_home_assistant_is_told_of_topics_that_exist(mosquitto):
    client = mosquitto.start().client("#")
    with publisher(mosquitto, home_assistant=True) as out:
        out.tell(cells())
        out.tell(cells("a/+#"))
        wait_until(client, "hall/a%2F%2B%23/status", "online")
        late = mosquitto.client("homeassistant/#")
        wait_for(lambda: len(late.messages) == 6 and sum("place" in topic for topic in newest(client)) == 2)
    configs = {topic: json.loads(payload) for topic, payload in newest(late).items()}
    assert len({config["unique_id"] for config in configs.values()}) == 6
    assert {config["device"]["name"] for config in configs.values()} == set(SITE.bodies)
    for topic, config in configs.items():
        assert re.fullmatch(r"homeassistant/(binary_)?sensor/[\w-]+/[\w-]+/config", topic, re.ASCII)
        assert {config["state_topic"], *(each["topic"] for each in config["availability"])} <= {
            *newest(client)
        }


def test_an_input_that_would_read_our_own_fixes_is_refused():
    assert _broker("mqtt://127.0.0.1", ["mqtt://127.0.0.1/tags/#"]).topic == "twaa"
    assert _broker("mqtt://127.0.0.1", ["mqtt://127.0.0.1"]).topic == "twaa"  # pans has a topic of its own
    with pytest.raises(InputError, match="would read what --mqtt publishes"):
        _broker("mqtt://127.0.0.1", ["mqtt://127.0.0.1/#"])
