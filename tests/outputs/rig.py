"""Real outputs on free ports, with the test in the place of the pipeline."""

import http.client
import socket
from concurrent.futures import Future
from contextlib import closing
from urllib.parse import urlsplit

from stirwave.events import GestureEvent, LinkEvent, LocationEvent, PresenceEvent, ZoneEvent
from stirwave.ingest.status import LinkStatus, RecordCounts, Status
from stirwave.layout import Grid, Layout, Link
from stirwave.outputs.hub import Outputs
from stirwave.outputs.state import SiteInfo
from stirwave.site.outputs import OutputSettings

TOKEN = "correct-horse-battery-staple"
AWKWARD = '<img src=x onerror="alert(1)"> a/b+#\\ [red]{{é}}'


def lab(name="lab", links=("a", "b"), zone="desk"):
    layout = Layout(
        links=[Link(name=n, tx_m=(0, y + 0.5), rx_m=(3, y + 0.5)) for y, n in enumerate(links)],
        grid=Grid(columns=3, rows=2),
        zones={zone: (1, 2)},
    )
    return SiteInfo(
        name=name, layout=layout, fingerprint="f00d", gestures=("clap", "sweep"), locates=True
    )


def bedroom():
    return SiteInfo(name="bedroom", layout=Layout(links=[Link(name="a")]), fingerprint="bed")


def presence(state, t=1.0, motion=False, reason="because"):
    return PresenceEvent(t=t, state=state, motion=motion, reason=reason)


def location(*cells, t=1.0):
    chances = [0.9 if cell in cells else 0.05 for cell in range(1, 7)]
    return LocationEvent(t=t, cells=cells, count=len(cells), probabilities=chances)


def zone(state, name="desk", t=1.0):
    return ZoneEvent(t=t, zone=name, state=state, count=state == "occupied")


def gesture(label="clap", t=1.0):
    return GestureEvent(t=t, label=label, confidence=0.93, start=t - 1, end=t)


def link(name="a", state="ok", t=1.0):
    return LinkEvent(t=t, link=name, state=state, rate_hz=1000, loss=0.01, reason="")


def status(t=1.0, rate_hz=998.0, name="a"):
    counts = RecordCounts(read=12, sensed=10, late=2)
    row = LinkStatus(name=name, collector="c", state="ok", rate_hz=rate_hz, counts=counts)
    return Status(t=t, site="lab", links=[row])


def settings(web=None, publisher=None, mqtt=None):
    return OutputSettings(
        web={"port": 0, **(web or {})}, publisher={"port": 0, **(publisher or {})}, mqtt=mqtt
    )


class Rig(Outputs):
    def __init__(self, site=None, *, replay=False, **tables):
        self.requests = []
        self.answer = None
        super().__init__(settings(**tables), site or lab(), None if replay else self._command)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _command(self, request):
        self.requests.append(request)
        future = Future()
        if isinstance(self.answer, Exception):
            future.set_exception(self.answer)
        else:
            future.set_result(self.answer)
        return future


def fetch(url, path, method="GET", body=None, **headers):
    """The response, with its body in `.text`."""
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        names = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, body, names)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def open_raw(url, path=None, headers=""):
    """A socket that has sent one request, or none, and that reads only if the test does."""
    parts = urlsplit(url)
    raw = socket.socket()
    raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    raw.settimeout(60)
    raw.connect((parts.hostname, parts.port))
    if path:
        raw.sendall(f"GET {path} HTTP/1.1\r\nHost: {parts.netloc}\r\n{headers}\r\n".encode())
    return raw


def metric(url, sample):
    """The value of the one sample whose line starts like this, or None."""
    lines = fetch(url, "/metrics").text.splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(sample)), None)


def clients(url, output):
    return metric(url, f'stirwave_clients{{output="{output}"')
