import asyncio
import json
import threading
from socket import create_connection

import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from stirwave.errors import UserError
from stirwave.events import parse_event
from stirwave.outputs import publisher
from stirwave.outputs.state import Board
from tests.live import wait_for
from tests.outputs.rig import Rig, clients, gesture, lab, link, presence, settings


@pytest.fixture
def subscribe():
    context = zmq.Context()
    sockets = []

    def connect(rig, topic="", **options):
        socket = context.socket(zmq.SUB)
        sockets.append(socket)
        for name, value in {"rcvtimeo": 60_000, **options}.items():
            setattr(socket, name, value)
        failures = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED
        sockets.append(socket.get_monitor_socket(failures))
        socket.subscribe(topic)
        socket.connect(rig.publisher_address)
        return socket

    yield connect
    for socket in sockets[::2]:
        if not socket.closed:
            socket.disable_monitor()
    context.destroy(linger=0)


def receive(socket):
    topic, payload = socket.recv_multipart()
    return topic.decode(), parse_event(payload)


def is_turned_away(socket):
    return recv_monitor_message(socket.get_monitor_socket()) and not socket.poll(0)


def test_each_newcomer_gets_the_state_and_nobody_gets_it_twice(subscribe):
    with Rig() as rig:
        rig.publish([link(t=1), presence("occupied", t=2), gesture(t=3)])
        state = [("link/state", link(t=1)), ("presence/state", presence("occupied", t=2))]
        early = subscribe(rig)
        assert [receive(early), receive(early)] == state
        late = subscribe(rig)
        assert [receive(late), receive(late)] == state
        choosy = subscribe(rig, "presence")
        assert receive(choosy) == state[1]

        rig.publish([gesture(t=4), presence("vacant", t=5)])
        assert receive(early) == receive(late) == ("gesture/live", gesture(t=4))
        for socket in (early, late, choosy):
            assert receive(socket) == ("presence/live", presence("vacant", t=5))


def test_heartbeats_go_only_to_those_who_ask(subscribe):
    with Rig() as rig:
        plain = subscribe(rig)
        receive(plain)
        topic, payload = subscribe(rig, "heartbeat").recv_multipart()
        assert (topic, json.loads(payload)["stalled"]) == (b"heartbeat/live", False)
        rig.publish([gesture()])
        assert receive(plain) == ("gesture/live", gesture())


def test_events_published_just_before_the_stop_still_arrive(subscribe):
    with Rig() as rig:
        socket = subscribe(rig)
        receive(socket)
        rig.publish([gesture(t=step) for step in range(200)])
    assert [receive(socket)[1].t for _ in range(200)] == list(range(200))


def test_curve_admits_only_listed_keys(subscribe, tmp_path):
    server, friend, stranger = (zmq.curve_keypair() for _ in range(3))
    (tmp_path / "key").write_bytes(server[1] + b"\n")
    table = {"secret_key_file": tmp_path / "key", "subscriber_keys": [friend[0].decode()]}
    with Rig(publisher=table) as rig:

        def with_keys(public, secret):
            keys = {"curve_publickey": public, "curve_secretkey": secret}
            return subscribe(rig, curve_serverkey=server[0], **keys)

        assert receive(with_keys(*friend))[0] == "presence/state"
        assert is_turned_away(with_keys(*stranger))
        assert is_turned_away(subscribe(rig))


@pytest.mark.parametrize("key", ["too short", "#" * 40])
def test_a_damaged_key_is_refused(tmp_path, key):
    (tmp_path / "key").write_text(key)
    table = {"secret_key_file": tmp_path / "key", "subscriber_keys": ["a" * 40]}
    with pytest.raises(UserError, match="not a CURVE key"):
        Rig(publisher=table).start()


def test_subscribers_past_the_limit_are_refused_until_one_leaves(subscribe, monkeypatch):
    monkeypatch.setattr(publisher, "MAX_CLIENTS", 2)
    with Rig() as rig:
        admitted = [subscribe(rig), subscribe(rig)]
        assert all(receive(socket) for socket in admitted)
        refused = subscribe(rig)
        assert is_turned_away(refused)
        for socket in (admitted[0], refused):
            socket.disable_monitor()
            socket.close(linger=0)
        wait_for(lambda: clients(rig.url, "publisher") == 1)
        assert receive(subscribe(rig))[0] == "presence/state"


def test_a_newcomer_is_served_while_others_leave(subscribe):
    with Rig() as rig:
        leaving = []
        for step in range(40):
            arriving = [subscribe(rig, rcvtimeo=20_000) for _ in range(4)]
            for socket in leaving:
                socket.disable_monitor()
                socket.close(linger=0)
            assert all(receive(socket)[0] == "presence/state" for socket in arriving)
            rig.publish([gesture(t=step)])
            for socket in arriving:
                while (message := receive(socket))[0] == "presence/state":
                    pass  # a departure at the wrong moment may repeat the state
                assert message == ("gesture/live", gesture(t=step))
            leaving = arriving


def subscribe_by_hand(address):
    """A subscriber on a bare socket (ZMTP 3.0), which unlike libzmq's is gone once it is closed."""
    peer = create_connection(("127.0.0.1", int(address.rpartition(":")[2])), timeout=60)
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
    ready = b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03SUB"
    heard = b""
    for said, awaited in ((greeting, b"NULL"), (ready, b"READY"), (b"\0\x01\x01", b"occupied")):
        peer.sendall(said)
        while awaited not in heard:
            heard += (more := peer.recv(4096))
            assert more
    return peer


def test_subscribers_that_leave_during_the_last_events_do_not_hold_up_the_stop():
    async def stop_as_they_leave():
        board = Board(lab())
        board.apply(presence("occupied"))
        sink = publisher.Publisher(settings().publisher, None, board)
        await sink.open()
        joining = [asyncio.to_thread(subscribe_by_hand, sink.address) for _ in range(8)]
        for peer in await asyncio.gather(*joining):
            peer.close()
        sink.send([presence("unknown")])
        await sink.close()

    def repeat():
        for _ in range(30):
            asyncio.run(stop_as_they_leave())
        finished.set()

    finished = threading.Event()
    threading.Thread(target=repeat, daemon=True).start()
    assert finished.wait(60)
