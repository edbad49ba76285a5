import pytest

from stirwave_collector import frames, wire
from stirwave_collector.datagrams import Sorter
from stirwave_collector.framing import split_records
from tests.collector.peers import csi_record
from tests.netlink_rig import datagram, frame_record

NEIGHBOUR = bytes.fromhex("0802 0000 020000000002 020000000001 020000000001 1000") + b"private"
OVERFLOW = object()


def sort(*items, radio=None):
    counters, out = wire.Counters(), []
    sorter = Sorter(26, counters, lambda record, _, *who: out.append((record, *who)))
    sorter.radio = radio or wire.Radio()
    for item in items:
        sorter.overflow() if item is OVERFLOW else sorter.accept(item, 0)
    return out, counters


def csi(count):
    return datagram(csi_record(count))


def frame(body):
    return datagram(frame_record(body))


def injected(sender="tx1", counter=9):
    return frame(frames.injected_frame(sender, counter))


@pytest.mark.parametrize("rx", [1, 2, 3])
@pytest.mark.parametrize("tx", [1, 2, 3])
def test_a_record_comes_out_without_its_padding(rx, tx):
    record = csi_record(1, rx, tx)
    assert sort(datagram(record))[0] == [(record, "", None)]


def test_a_record_takes_the_sender_of_the_frame_before_it_once():
    out, counters = sort(injected(), frame(NEIGHBOUR), csi(1), injected(), csi(2), csi(3))
    assert [who for _, *who in out] == [["02:00:00:00:00:01", None], ["tx1", 9], ["", None]]
    assert counters == wire.Counters(frames=3)
    assert b"private" not in b"".join(record for record, *_ in out)


@pytest.mark.parametrize(
    "between",
    [
        [OVERFLOW],
        [frame(b"\xd4\0\0\0" + bytes(6))],
        [frame(b"\x80" + NEIGHBOUR[1:])],
        [frame(frames.injected_frame("tx1", 9).replace(b"tx1", b"tx3"))],
        [frame(frames.injected_frame("tx1", 9)[:30])],
        [injected("a b")],
    ],
    ids=["overflow", "acknowledgement", "beacon", "flipped bit", "cut short", "bad name"],
)
def test_a_doubtful_sender_is_unknown(between):
    assert sort(injected(), *between, csi(1))[0][0][1:] == ("", None)


def test_a_lone_injector_gets_the_records_that_no_frame_names():
    heard = [injected(), csi(1), csi(2), frame(NEIGHBOUR), csi(3), injected(), csi(9)]
    out, _ = sort(*heard, radio=wire.Radio("monitor"))
    assert [who for _, *who in out] == [["tx1", 9], *[["tx1", None]] * 3]


def test_a_client_hears_only_its_access_point():
    radio = wire.Radio("managed", access_point="02:00:00:00:00:07")
    out, _ = sort(csi(1), frame(NEIGHBOUR), csi(2), csi(9), radio=radio)
    assert [sender for _, sender, _ in out] == [radio.access_point] * 3


def test_a_noise_record_does_not_part_a_frame_from_its_csi():
    assert sort(injected(), datagram(b"\0\5\xd0abcd"), csi(1))[0][0][1] == "tx1"


def test_a_gap_is_counted_and_forgets_the_frame():
    out, counters = sort(csi(65534), injected(), csi(65536 + 3))
    assert (counters.lost_in_host, out[1][1]) == (4, "")


def test_a_wrap_a_dead_counter_and_a_reload_are_no_loss():
    _, counters = sort(*map(csi, [65535, 0, 1, 2, 2, 2, 1, 2]))
    assert counters == wire.Counters(driver_restarts=1)


def test_an_overflow_that_ends_on_count_1_is_no_reload():
    _, counters = sort(OVERFLOW, csi(65000), csi(1))
    assert counters == wire.Counters(overflows=1, lost_in_host=536)


def test_bad_datagrams_are_counted():
    wrong_shape = csi_record(1)[:11] + b"\2" + csi_record(1)[12:]
    bad = [
        b"",
        csi(1)[:100],
        datagram(b"\0\0") + b"\0",
        datagram(b"\0\2\xbb\0"),
        datagram(wrong_shape),
    ]
    other = [datagram(csi_record(1), 25), datagram(csi_record(1), value=2)]
    assert sort(*bad, *other) == ([], wire.Counters(malformed=5, foreign=2))


def test_a_real_log_with_frames(shared_data):
    log = (shared_data / "format/csiread/sample_0x5_64_3000.dat").read_bytes()
    datagrams, place = [], 0
    while place < len(log):
        end = place + 2 + int.from_bytes(log[place : place + 2], "big")
        datagrams.append(datagram(log[place:end]))
        place = end
    out, counters = sort(*datagrams)
    assert [record for record, *_ in out] == split_records(log)
    assert {sender for _, sender, _ in out} == {"00:16:ea:12:34:56"}
    assert counters == wire.Counters(frames=2998)
