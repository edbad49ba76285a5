"""Keeps an MQTT broker's retained topics equal to the board, across restarts of either end.

Everything goes at QoS 0. paho would queue higher levels without limit through an outage, and then
deliver old gestures. Instead, each new connection is sent the whole state.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from paho.mqtt.client import MQTTMessage

from stirwave.events import Event, GestureEvent
from stirwave.ingest.requests import CalibrateRequest, Request
from stirwave.outputs import home_assistant as ha
from stirwave.outputs.broker import Broker
from stirwave.outputs.sink import Sink
from stirwave.outputs.state import Board
from stirwave.site.outputs import MqttSettings

DIAGNOSTICS_S = 10.0
REPEAT_S = ha.EXPIRE_AFTER_S / 3


class MqttBridge(Sink):
    def __init__(
        self,
        settings: MqttSettings,
        password: str | None,
        board: Board,
        on_command: Callable[[Request], Future[Any]] | None,
    ) -> None:
        self._board = board
        self._on_command = on_command
        self._topics = ha.Topics(settings, board.site)
        self._configs = ha.discovery_messages(board.site, self._topics)
        self._retained: dict[str, str] = {}  # what the broker has been sent
        self._must_announce = False
        self._diagnosed_s = self._repeated_s = 0.0
        self._broker = Broker(settings, password, self._topics, self._begin, self._take)
        self.address = self._broker.address

    async def open(self) -> None:
        self._broker.open()

    def send(self, events: list[Event]) -> None:
        self._retain_readings(ha.room_readings(self._board))
        for event in events:
            self._publish(f"{self._topics.base}/events/{event.type}", event.model_dump_json())
            if isinstance(event, GestureEvent):
                self._publish(self._topics.gesture, ha.gesture_payload(event))

    def beat(self) -> None:
        now_s = time.monotonic()
        if self._must_announce:
            self._announce()
        elif now_s - self._repeated_s >= REPEAT_S:
            self._repeat()
        elif now_s - self._diagnosed_s >= DIAGNOSTICS_S:
            self._diagnosed_s = now_s
            self._retain_readings(ha.diagnostic_readings(self._board))

    def announce_site(self) -> None:
        configs = ha.discovery_messages(self._board.site, self._topics)
        for topic in self._configs.keys() - configs.keys():
            self._withdraw(topic)
        self._configs = configs
        self._announce()

    def count_clients(self) -> int:
        return int(self._broker.is_connected)

    async def close(self) -> None:
        self._publish(self._topics.status, "offline", retain=True)  # a clean exit sends no will
        await self._broker.close()

    def _begin(self) -> None:
        topics = self._topics
        self._broker.subscribe(topics.birth, topics.calibrate, topics.config("+", "+"))
        self._announce()

    def _take(self, message: MQTTMessage) -> None:
        if message.topic == self._topics.birth:
            self._must_announce |= message.payload == b"online"
        elif message.topic == self._topics.calibrate:
            # A retained press would take a new baseline at every connection.
            if self._on_command and message.payload == ha.PRESS.encode() and not message.retain:
                self._on_command(CalibrateRequest())
        elif message.retain and message.payload and message.topic not in self._configs:
            self._withdraw(message.topic)  # left by a run with other zones, links or models

    def _withdraw(self, config_topic: str) -> None:
        key = config_topic.split("/")[-2]
        for topic in (config_topic, self._topics.state(key), self._topics.availability(key)):
            self._publish(topic, "", retain=True)

    def _announce(self) -> None:
        self._must_announce = False
        for topic, config in self._configs.items():
            self._publish(topic, config, retain=True)
        self._repeat()

    def _repeat(self) -> None:
        self._repeated_s = self._diagnosed_s = time.monotonic()
        self._retained.clear()
        self._retain_readings(ha.room_readings(self._board) | ha.diagnostic_readings(self._board))
        self._publish(self._topics.status, "online", retain=True)

    def _retain_readings(self, readings: ha.Readings) -> None:
        for topic, payload in ha.reading_messages(readings, self._topics).items():
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                self._publish(topic, payload, retain=True)

    def _publish(self, topic: str, payload: str, retain: bool = False) -> None:
        if not self._broker.publish(topic, payload, retain) and self._broker.is_connected:
            self._must_announce = True  # to make up for what is left out
