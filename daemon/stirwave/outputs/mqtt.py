"""Keeps an MQTT broker's retained topics equal to the board, across restarts of either end.

Everything goes at QoS 0. paho would queue higher levels without limit through an outage, and then
deliver old gestures. Instead, each new connection is sent the whole state.
"""

import asyncio
import contextlib
import logging
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from stirwave.events import Event, GestureEvent
from stirwave.ingest.requests import CalibrateRequest, Request
from stirwave.outputs import home_assistant as ha
from stirwave.outputs.credentials import tls_context
from stirwave.outputs.sink import Sink
from stirwave.outputs.state import Board
from stirwave.site.outputs import MqttSettings

log = logging.getLogger(__name__)

KEEPALIVE_S = 15  # the broker sends the last will after 1.5 times this much silence
MAX_RETRY_S = 10
DIAGNOSTICS_S = 10.0
REPEAT_S = ha.EXPIRE_AFTER_S / 3
COMPLAINT_S = 600.0
MAX_UNSENT_MESSAGES = 10_000  # above the whole state of the largest site


class MqttBridge(Sink):
    def __init__(
        self,
        settings: MqttSettings,
        password: str | None,
        board: Board,
        on_command: Callable[[Request], Future[Any]] | None,
    ) -> None:
        self._settings = settings
        self._board = board
        self._on_command = on_command
        self._topics = ha.Topics(settings, board.site)
        self._configs = ha.discovery_messages(board.site, self._topics)
        self._retained: dict[str, str] = {}  # what the broker has been sent
        self._is_connected = self._is_closed = self._must_announce = False
        self._queued = self._written = 0  # each is counted by one thread
        self._diagnosed_s = self._repeated_s = 0.0
        self._complaints_s: dict[str, float] = {}
        self._disconnected = asyncio.Event()
        self._client = Client(CallbackAPIVersion.VERSION2, client_id=self._topics.node)
        if settings.username:
            self._client.username_pw_set(settings.username, password)
        self.address = f"{settings.host}, port {settings.broker_port}"

    async def open(self) -> None:
        client, settings = self._client, self._settings
        self._loop = asyncio.get_running_loop()
        if settings.uses_tls:
            client.tls_set_context(tls_context(settings.ca_file))
        client.will_set(self._topics.status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, MAX_RETRY_S)
        client.on_connect = self._on_connect
        client.on_publish = self._on_publish
        client.on_message = lambda _, __, message: self._hand_over(self._take, message)
        client.on_disconnect = lambda *_: self._hand_over(self._lose, "the connection was closed")
        # paho calls this inside its `except` clause, and passes no cause.
        client.on_connect_fail = lambda *_: self._hand_over(self._lose, str(sys.exception()))
        client.connect_async(settings.host, settings.broker_port, KEEPALIVE_S)
        client.loop_start()

    def send(self, events: list[Event]) -> None:
        self._retain_readings(ha.room_readings(self._board))
        for event in events:
            self._publish(f"{self._topics.base}/events/{event.type}", event.model_dump_json())
            if isinstance(event, GestureEvent):
                self._publish(self._topics.gesture, ha.gesture_payload(event))

    def beat(self) -> None:
        # An error that paho does not catch ends its thread. While that runs, this does nothing.
        self._client.loop_start()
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
        return int(self._is_connected)

    async def close(self) -> None:
        """Not `loop_stop`, which would wait out a connection attempt. paho's thread ends itself."""
        self._is_closed = True
        self._publish(self._topics.status, "offline", retain=True)  # a clean exit sends no will
        self._disconnected.clear()
        self._client.disconnect()
        if self._is_connected:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._disconnected.wait(), 1)

    # These three run on paho's thread.

    def _hand_over(self, work: Callable[..., None], *arguments: Any) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has been closed
            self._loop.call_soon_threadsafe(work, *arguments)

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if self._is_closed:
            client.disconnect()
        elif reason.is_failure:
            self._hand_over(self._lose, f"it refuses us: {reason}")
        else:
            self._hand_over(self._begin)

    def _on_publish(self, *_: Any) -> None:
        self._written += 1

    def _begin(self) -> None:
        topics = self._topics
        self._is_connected, self._queued = True, self._written
        if not self._complaints_s:
            log.info("MQTT: connected to %s, publishing under %s", self.address, topics.base)
        subscriptions = (topics.birth, topics.calibrate, topics.config("+", "+"))
        self._client.subscribe([(topic, 0) for topic in subscriptions])
        self._announce()

    def _lose(self, cause: str) -> None:
        self._is_connected = False
        self._disconnected.set()
        now_s = time.monotonic()
        self._complaints_s = {
            c: t for c, t in self._complaints_s.items() if now_s - t < COMPLAINT_S
        }
        if not self._is_closed and cause not in self._complaints_s:
            self._complaints_s[cause] = now_s
            log.warning("MQTT: no broker at %s, and trying again: %s", self.address, cause)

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
        if not self._is_connected:
            return
        if self._queued - self._written >= MAX_UNSENT_MESSAGES:
            self._must_announce = True  # to make up for what is left out
            return
        self._queued += 1
        self._client.publish(topic, payload, retain=retain)
