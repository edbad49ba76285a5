"""A real mosquitto, and a subscriber that reads its topics as Home Assistant does."""

import getpass
import json
import os
import shutil
import socket
import subprocess

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.live import free_ports, wait_for


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


class Broker:
    def __init__(self, folder, *lines):
        self.port = free_ports(1)
        self._config = folder / "mosquitto.conf"
        head = (f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1")
        self._config.write_text("\n".join([*head, *(lines or ["allow_anonymous true"]), ""]))

    def __enter__(self):
        command = [program("mosquitto"), "-c", self._config]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_for(self._is_listening)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _is_listening(self):
        assert self._process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Listener:
    def __init__(self, broker, prepare=lambda client: None):
        self.messages = []
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        prepare(self.client)
        self.client.connect("127.0.0.1", broker.port)
        self.client.subscribe("#")

    def __enter__(self):
        self.client.loop_start()
        self.settle()
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def settle(self):
        """Returns once everything that the broker already had has arrived."""
        mark = os.urandom(8).hex()
        self.client.publish("test/mark", mark)
        wait_for(lambda: mark in self.payloads("test/mark"))

    def payloads(self, topic):
        return [m.payload.decode() for m in list(self.messages) if m.topic == topic]

    def latest(self):
        newest = {message.topic: message.payload.decode() for message in list(self.messages)}
        return {topic: payload for topic, payload in newest.items() if payload}

    def configs(self):
        return {t: json.loads(p) for t, p in self.latest().items() if t.endswith("/config")}

    def entities(self, device="lab"):
        return {c["name"]: c for c in self.configs().values() if c["device"]["name"] == device}

    def reads(self, name, device="lab"):
        config, latest = self.entities(device).get(name), self.latest()
        if config is None:
            return None
        assert config["availability_mode"] == "all"
        if any(latest.get(each["topic"]) != "online" for each in config["availability"]):
            return "unavailable"
        return latest.get(config.get("state_topic"), "available")

    def wait_for(self, name, value, device="lab"):
        wait_for(lambda: self.reads(name, device) == value)
