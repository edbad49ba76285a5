"""A connection to an MQTT broker that mends itself."""

import asyncio
import logging
import ssl
import time
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from stirwave.outputs import paho_loop
from stirwave.outputs.credentials import tls_context
from stirwave.outputs.home_assistant import Topics
from stirwave.site.outputs import MqttSettings

log = logging.getLogger(__name__)

KEEPALIVE_S = 15  # the broker sends the last will after 1.5 times this much silence
MIN_RETRY_S, MAX_RETRY_S = 1.0, 10.0
COMPLAINT_S = 600.0
MAX_UNSENT_MESSAGES = 10_000  # above the whole state of the largest site


class Broker:
    """`on_connect` is called for each new connection, which has no subscription yet."""

    def __init__(
        self,
        settings: MqttSettings,
        password: str | None,
        topics: Topics,
        on_connect: Callable[[], None],
        on_message: Callable[[MQTTMessage], None],
    ) -> None:
        self._settings, self._password, self._topics = settings, password, topics
        self._on_connect, self._on_message = on_connect, on_message
        self._client: Client | None = None  # once the broker has accepted it
        self._task: asyncio.Task[None] | None = None
        self._unsent = 0
        self._cause = ""  # why the connection ends
        self._retry_s = MIN_RETRY_S
        self._complaints_s: dict[str, float] = {}
        self.address = f"{settings.host}, port {settings.broker_port}"

    @property
    def is_connected(self) -> bool:
        return self._client is not None

    def open(self) -> None:
        context = tls_context(self._settings.ca_file) if self._settings.uses_tls else None
        self._task = asyncio.create_task(self._stay_connected(context))

    def subscribe(self, *topics: str) -> None:
        if self._client:
            self._client.subscribe([(topic, 0) for topic in topics])

    def publish(self, topic: str, payload: str, retain: bool) -> bool:
        """False if the message is left out, because there is no broker or it is behind."""
        if self._client is None or self._unsent >= MAX_UNSENT_MESSAGES:
            return False
        self._unsent += 1
        self._client.publish(topic, payload, retain=retain)
        return True

    async def close(self) -> None:
        """Gives what is unsent a second to leave. A clean end sends no last will."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _stay_connected(self, context: ssl.SSLContext | None) -> None:
        while True:
            client, self._cause = self._new_client(context), "the connection was closed"
            client.connect_async(self._settings.host, self._settings.broker_port, KEEPALIVE_S)
            try:
                await paho_loop.run(client)
            except Exception as error:  # a malformed packet can make paho raise nearly anything
                self._cause = str(error)
            finally:
                self._client = None
            self._complain(self._cause)
            await asyncio.sleep(self._retry_s)
            self._retry_s = min(2 * self._retry_s, MAX_RETRY_S)

    def _new_client(self, context: ssl.SSLContext | None) -> Client:
        # Left to itself, paho answers some refusals by connecting again, which would block.
        client = Client(CallbackAPIVersion.VERSION2, self._topics.node, reconnect_on_failure=False)
        if self._settings.username:
            client.username_pw_set(self._settings.username, self._password)
        if context:
            client.tls_set_context(context)
        client.will_set(self._topics.status, "offline", qos=1, retain=True)
        client.on_connect = self._take_answer
        client.on_message = lambda _, __, message: self._on_message(message)
        client.on_publish = self._count_sent
        return client

    def _take_answer(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._cause = f"it refuses us: {reason}"
            return
        self._client, self._unsent, self._retry_s = client, 0, MIN_RETRY_S
        if not self._complaints_s:
            log.info("MQTT: connected to %s, publishing under %s", self.address, self._topics.base)
        self._on_connect()

    def _count_sent(self, *_: Any) -> None:
        self._unsent -= 1

    def _complain(self, cause: str) -> None:
        now_s = time.monotonic()
        self._complaints_s = {
            c: t for c, t in self._complaints_s.items() if now_s - t < COMPLAINT_S
        }
        if cause not in self._complaints_s:
            self._complaints_s[cause] = now_s
            log.warning("MQTT: no broker at %s, and trying again: %s", self.address, cause)
