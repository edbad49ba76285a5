"""The tutorial's afternoon, from an empty folder to one's own models running live."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from stirwave.site.file import load_site
from tests.live import STIRWAVE, Served, free_ports, wait_for
from tests.volunteer import Volunteer
from tests.waiting import ended

GESTURE_CELL = 8
OTHER_ACTIVITIES = {
    "walk": lambda person: person.walk_to((0.5, 3.5)),
    "sit": lambda person: person.sit(0),
    "fidget": lambda person: person.fidget(2),
}


def record(volunteer, site, dataset, *options):
    command = [STIRWAVE, "record", dataset, "--site", site, "--json", *map(str, options)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with ended(subprocess.Popen(command, **pipes)) as process:
        for message in map(json.loads, process.stdout):
            if message["type"] == "prompt":
                obey(volunteer, message["activity"], message["label"])
        assert process.wait() == 0
    assert message["left"] == 0


def obey(volunteer, activity, label):
    if activity == "empty":
        volunteer.leave()
    elif activity == "stand":
        volunteer.act(int(label))
    elif activity == "gesture":
        volunteer.act(GESTURE_CELL, lambda person: person.stand(0.7).gesture(label))
    else:
        volunteer.act(GESTURE_CELL, lambda person: OTHER_ACTIVITIES[activity](person.stand(0.7)))


@pytest.mark.timeout(600)
def test_from_an_empty_folder_to_live_events_and_their_replay(run, tmp_path):
    site = tmp_path / "site.toml"
    run("stirwave", "init", tmp_path, "--port", free_ports(), "--rate-hz", 200)
    site.write_text(site.read_text() + '[recording]\nenabled = true\npath = "recordings"\n')
    layout = load_site(site).layout
    volunteer = Volunteer(layout, [tmp_path / "hosts" / name for name in layout.link_names])

    def train(task, *options):
        run("stirwave-train", task, tmp_path / task, "-o", tmp_path / f"{task}.onnx", *options)

    with Served(site) as daemon, volunteer.heard(), ThreadPoolExecutor() as meanwhile:
        run("stirwave", "calibrate", site)
        gestures = ["--gestures", "push-pull,sweep", "--repetitions", 3, "--seconds", 3]
        record(volunteer, site, tmp_path / "gesture", *gestures, "--countdown", 0.4)
        training = meanwhile.submit(train, "gesture", "--epochs", 4)
        cells = ["--cells", "2,14", "--repetitions", 1, "--seconds", 7.4]
        record(volunteer, site, tmp_path / "locate", *cells, "--countdown", 0.4)
        volunteer.act(14)
        train("locate")
        training.result()

        models = '[[models]]\npath = "gesture.onnx"\n[[models]]\npath = "locate.onnx"\n'
        site.write_text(site.read_text() + models)
        daemon.process.send_signal(signal.SIGHUP)

        def index_of(kind, after=0, **fields):
            wanted = {"type": kind, **fields}.items()

            def find():
                events = enumerate(daemon.events[after:], after)
                return next((n for n, event in events if wanted <= event.items()), None)

            return wait_for(find)

        running = index_of("model", model="locate.onnx", state="running")
        index_of("location", running, cells=[14])

        def keep_pushing(person):
            for _ in range(20):
                person.stand(1.5).gesture("push-pull")

        volunteer.act(GESTURE_CELL, keep_pushing)
        index_of("gesture", running, label="push-pull")

    (recording,) = (tmp_path / "recordings").iterdir()
    replayed = run("stirwave", "replay", recording, "--json").stdout
    assert [json.loads(line) for line in replayed.splitlines()] == daemon.events
