"""Decides which takes train, validate and test, and which links the model has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from stirwave.errors import UserError
from stirwave.inference.binding import bind
from stirwave.inference.model import Model
from stirwave.layout import Layout, Link
from stirwave.storage import splits
from stirwave.storage.datasets import Row
from stirwave.storage.replays import layout_from_models
from stirwave.storage.takes import Take as LogTake
from stirwave_models.gesture.source import Source, SpectrumTake

MAX_LINKS = 32
_VALIDATION_SHARE = 0.1
_MOST_VALIDATION_TAKES = 600
_LEAST_TO_VALIDATE = 6  # takes per label; with fewer, all are needed for training
_SAMPLED_TAKES = 30

Take = Row | SpectrumTake


@dataclass(frozen=True)
class Parts:
    train: list[Take]
    validation: list[Take]
    test: list[Take]
    hold_out: str | None


def divide(
    takes: Sequence[Take], choice: str | None, domain: str | None, adapting: bool, seed: int
) -> Parts:
    """Adapting holds nothing out unless it is told to, since its takes are few."""
    if domain and not any(take.columns.get(domain.lower()) for take in takes):
        known = ", ".join(takes[0].columns)
        raise UserError(f"there is no column {domain!r} for --domain; the columns are {known}")
    split: splits.Split[Take] = splits.Split(list(takes), [], None)
    if choice or not adapting or any(splits.matches(take, splits.TEST_SPLIT) for take in takes):
        split = splits.hold_out(takes, choice, _label, seed)
    if not split.train:
        raise UserError(f"holding out {split.hold_out} leaves no take to train on")
    if len(split.train) < _LEAST_TO_VALIDATE * len(set(map(_label, split.train))):
        return Parts(split.train, [], split.test, split.hold_out)
    share = min(_VALIDATION_SHARE, _MOST_VALIDATION_TAKES / len(split.train))
    return Parts(*splits.set_aside(split.train, share, _label, seed), split.test, split.hold_out)


def _label(take: Take) -> str:
    return (take.gesture or "").casefold()


def choose_layout(source: Source, base: Model | None) -> Layout:
    """The source's links, or those that most takes have. A model to adapt picks its own of them."""
    if source.links:
        layout = Layout(links=source.links)
    else:
        take = _usual_take([take for take in source.takes if isinstance(take, Row)])
        layout = layout_from_models(take, [base]) if base else take.layout()
        if len(layout.links) == 1 and take.path.is_file():  # a lone log is named after its take
            layout = Layout(links=(layout.links[0].model_copy(update={"name": "link1"}),))
    if base:
        links: list[Link] = [layout.links[index] for index in bind(base, layout).links]
        if tuple(links) != layout.links and isinstance(source.takes[0], SpectrumTake):
            raise UserError(f"{base.name} has other links than the spectra")
        layout = Layout(links=tuple(links))
    if len(layout.links) > MAX_LINKS:
        raise UserError(f"{len(layout.links)} links are over the limit of {MAX_LINKS} for gestures")
    return layout


def _usual_take(rows: Sequence[Row]) -> LogTake:
    takes, problems = [], []
    for row in rows[:: max(1, len(rows) // _SAMPLED_TAKES)]:
        try:
            takes.append(row.open())
        except UserError as error:
            problems.append(error)
    if not takes:
        raise UserError(f"no take can be read: {problems[0]}")
    votes = Counter(tuple(take.logs) for take in takes if len(take.logs) > 1)
    if 2 * votes.total() < len(takes):
        return next(take for take in takes if len(take.logs) == 1)
    return max(takes, key=lambda take: (votes[tuple(take.logs)], len(take.logs)))
