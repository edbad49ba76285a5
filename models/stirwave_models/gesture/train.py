"""From a source of takes to a scored gesture model."""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stirwave.cli.console import progress
from stirwave.errors import UserError
from stirwave.evaluation.gesture_events import Truth
from stirwave.evaluation.gestures import GestureScores, score_choices, score_rows
from stirwave.events import NO_GESTURE
from stirwave.features.doppler import FRAME_RATE_HZ, DopplerSettings
from stirwave.inference.gesture import GestureSettings, embed_sen
from stirwave.inference.metadata import ModelInfo, TrainingData
from stirwave.inference.model import Model
from stirwave.inference.sen import Sen
from stirwave.layout import Layout
from stirwave.sensing.gestures import classify_input
from stirwave.simulator.streams import blocks
from stirwave.storage.datasets import Row
from stirwave.storage.text import natural_order
from stirwave_models import loop
from stirwave_models.export import export_onnx
from stirwave_models.gesture.bystanders import SCENE_S, arm_scenes, bystander_scenes
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.default import train_default
from stirwave_models.gesture.dense import MEASURED_SHARE, SITE_MEASURED_SHARE
from stirwave_models.gesture.network import CONTEXT_FRAMES
from stirwave_models.gesture.parts import Take, choose_layout, divide
from stirwave_models.gesture.published import clip_input, fit_published
from stirwave_models.gesture.reading import Reader
from stirwave_models.gesture.source import Source
from stirwave_models.gesture.stored import load_network
from stirwave_models.gesture.streams import plain_view
from stirwave_models.options import Run
from stirwave_models.saving import with_scores
from stirwave_models.summary import Summary, summarise

DEFAULT_ARCH = "default"
MAX_LABELS = 100
_SCENES = (3, 30)  # of bystanders: one for every ten takes, within these bounds
_SCENES_FOR_PROFILES = 12  # dense streams vary each scene further

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    arch: str = DEFAULT_ARCH
    hold_out: str | None = None
    domain: str | None = None  # the column that `adversarial` learns to ignore
    base: Model | None = None  # the model to adapt
    sen: Model | None = None
    window: int | None = None  # of the DFS. Given one, the default network takes the DFS too
    drift: bool = True


@dataclass(frozen=True)
class Trained:
    model: Model
    history: loop.History
    summary: Summary
    test: GestureScores | None


def train_gesture(source: Source, recipe: Recipe, run: Run) -> Trained:
    loop.prepare(run)
    are_logs = isinstance(source.takes[0], Row)
    settings = _choose_settings(source, recipe, are_logs)
    parts = divide(source.takes, recipe.hold_out, recipe.domain, bool(recipe.base), run.seed)
    layout = choose_layout(source, recipe.base)
    reader, redraw = Reader(layout, settings), source.origin == "projected"
    domain = recipe.domain and recipe.domain.lower()
    clips = reader.read(parts.train, "Reading takes", domain=domain, redraw=redraw)
    validation = reader.read(parts.validation, "Reading validation takes", redraw=redraw)
    labels, clips, validation = _unify_labels(clips, validation, reader.unreadable, recipe)
    spellings = {label.casefold(): label for label in labels}
    summary = summarise(
        [*dict.fromkeys([*labels, *(clip.label for clip in clips)])],
        {
            "train": [clip.label for clip in clips],
            "validation": [clip.label for clip in validation],
            "test": [spellings.get(label := str(t.gesture).casefold(), label) for t in parts.test],
        },
        unreadable=[*source.unreadable, *reader.unreadable],
        thin=3 if recipe.base else 10,
        noun="gesture",
    )

    info = _describe(source, recipe, labels, reader, parts.hold_out)
    if recipe.arch == DEFAULT_ARCH:
        others = _simulate_others(reader, info, len(clips), run.seed) if are_logs or redraw else []
        share = SITE_MEASURED_SHARE if source.is_for_site else MEASURED_SHARE
        model, history = train_default(
            info, settings, clips, validation, others, run, recipe.base, share
        )
    else:
        network, settings, history = fit_published(
            recipe.arch, settings, labels, clips, validation, run
        )
        info = info.model_copy(update={"features": settings.model_dump(mode="json")})
        example = clip_input(clips[0], settings.frames)[None]
        model = export_onnx(network, info, {"magnitudes": example}, ["logits"])

    try:
        test = _score(model, settings, parts.test, reader, redraw)
    except (UserError, KeyboardInterrupt) as error:  # the model is still worth saving
        log.warning("warning: the model has no scores: %s", str(error) or "stopped")
        test = None
    return Trained(with_scores(model, test.as_metadata() if test else {}), history, summary, test)


def _choose_settings(source: Source, recipe: Recipe, are_logs: bool) -> GestureSettings:
    if recipe.domain and recipe.arch != "adversarial":
        raise UserError("--domain is for --arch adversarial")
    if recipe.arch == "adversarial" and not recipe.domain:
        raise UserError("--arch adversarial needs --domain COLUMN, such as location or person")
    if not are_logs and (recipe.sen or recipe.window):
        raise UserError("--sen and --window need raw logs: these spectra are already made")
    if base := recipe.base:
        if base.info.task != "gesture":
            raise UserError(
                f"--from needs a gesture model, and {base.name} is for {base.info.task}"
            )
        if recipe.arch != DEFAULT_ARCH or recipe.sen or recipe.window:
            raise UserError(
                "--from keeps the model's network and features; drop the options for them"
            )
        load_network(base, base.info.labels)
        settings = base.settings(GestureSettings)
        if not are_logs and (settings.drift or settings.sen):
            raise UserError(f"{base.name} was trained on raw logs, and only those can adapt it")
        return settings

    window = Sen(recipe.sen).window if recipe.sen else recipe.window
    if recipe.window not in (None, window):
        raise UserError(f"the SEN is for a window of {window}, not {recipe.window}")
    is_stream = recipe.arch == DEFAULT_ARCH
    return GestureSettings(
        kind="stream" if is_stream else "clip",
        frames=CONTEXT_FRAMES,  # a clip model's comes from its clips
        drift=is_stream and are_logs and recipe.drift,
        doppler=DopplerSettings(window=window or source.window)
        if window or not is_stream
        else None,
        sen=embed_sen(recipe.sen) if recipe.sen else None,
    )


def _unify_labels(
    clips: list[Clip], validation: list[Clip], unreadable: Sequence[str], recipe: Recipe
) -> tuple[tuple[str, ...], list[Clip], list[Clip]]:
    """The model's labels, and the clips with one spelling for each."""
    if not any(clip.is_gesture for clip in clips):
        cause = f": {unreadable[0]}" if unreadable else ""
        raise UserError(f"there is no take of a gesture to train on{cause}")
    taught = {clip.label.casefold() for clip in clips}
    before = recipe.base.info.labels if recipe.base else ()
    known = [label for label in before if label.casefold() in taught]
    # A network forgets what it is not shown, and must not claim a gesture that it cannot find.
    if dropped := [label for label in before if label not in known]:
        log.warning("warning: the new model leaves out %s, with no takes", ", ".join(dropped))
    spellings: dict[str, str] = {}
    for label in (*known, *sorted({clip.label for clip in clips}, key=natural_order)):
        spellings.setdefault(label.casefold(), label)
    is_stream = recipe.arch == DEFAULT_ARCH
    labels = tuple(label for label in spellings.values() if label != NO_GESTURE or not is_stream)
    if len(labels) > MAX_LABELS:
        raise UserError(f"{len(labels)} gestures are over the limit of {MAX_LABELS}")
    if len(labels) < 2 and not is_stream:
        raise UserError(f"--arch {recipe.arch} needs takes of two gestures, or of one and `none`")

    def respell(some: list[Clip]) -> list[Clip]:
        kept = (clip for clip in some if clip.label.casefold() in spellings)
        return [replace(clip, label=spellings[clip.label.casefold()]) for clip in kept]

    return labels, respell(clips), respell(validation)


def _describe(
    source: Source, recipe: Recipe, labels: tuple[str, ...], reader: Reader, hold_out: str | None
) -> ModelInfo:
    description, seen = source.description, reader.fingerprints
    if base := recipe.base:
        earlier = base.info.data
        description += f", adapting a model of {earlier.origin} data ({earlier.description})"
        seen = [*earlier.seen_takes, *seen]
    return ModelInfo(
        task="gesture",
        arch=recipe.arch,
        labels=labels,
        links=reader.layout.links,
        rate_hz=source.rate_hz or max(1, round(statistics.median(reader.rates_hz))),
        data=TrainingData(
            origin=source.origin, description=description, hold_out=hold_out, seen_takes=tuple(seen)
        ),
    )


def _simulate_others(reader: Reader, info: ModelInfo, takes: int, seed: int) -> list[Clip]:
    count, makers = int(np.clip(takes // 10, *_SCENES)), [bystander_scenes]
    if info.data.origin == "projected":
        count, makers = min(count, _SCENES_FOR_PROFILES), [bystander_scenes, arm_scenes]
    clips = []
    with progress("Simulating other people", count * len(makers)) as advance:
        for make in makers:
            for scene in make(info.links, info.rate_hz or 0, reader.streams, count, seed):
                truths = [Truth(str(g.label), g.start_s, g.end_s) for g in scene.gestures(SCENE_S)]
                clips += reader.continuous(blocks(scene, SCENE_S), truths)
                advance(1)
    return clips


def _score(
    model: Model, settings: GestureSettings, takes: Sequence[Take], reader: Reader, redraw: bool
) -> GestureScores | None:
    """Logs go through the live pipeline. Spectra cannot, so they are only named."""
    if not takes:
        return None
    if rows := [take for take in takes if isinstance(take, Row)]:
        layout = Layout(links=model.info.links) if len(model.info.links) > 1 else None
        with progress("Scoring the test takes", len(rows)) as advance:
            return score_rows(model, rows, layout, lambda *_: advance(1))
    clips = reader.read(takes, "Reading test takes", redraw=redraw)
    chosen = []
    for clip in clips:
        hold = round(FRAME_RATE_HZ / clip.frame_rate_hz)
        frames = plain_view(clip) if settings.kind == "stream" else clip.read(None).repeat(hold, 0)
        chances = classify_input(
            model, model.settings(GestureSettings), frames.swapaxes(0, 1), None
        )
        chosen.append(model.info.labels[chances.argmax()])
    return score_choices(model.info.labels, [clip.label for clip in clips], chosen)
