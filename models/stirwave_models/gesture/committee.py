"""Several networks side by side in one, which answers with the mean of their logits.

On a few hundred takes, networks that differ only in their seed disagree about a new person, and
their mean is better than most of them. Each member becomes one group of every convolution, so the
committee is run, stored and adapted like a single network.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from stirwave_models.gesture.network import StreamNet
from stirwave_models.gesture.tally import Tally
from stirwave_models.loop import History
from stirwave_models.options import Run

MEMBERS = 3
_MOST_TAKES = 1000  # with more, each member takes minutes
_LEAST_EPOCHS, _LEAST_MINUTES = 20, 0.5  # for each member; less is better spent on one network


log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fitted:
    network: StreamNet  # folded
    tally: Tally | None
    history: History


def is_worthwhile(takes: int, run: Run) -> bool:
    has_epochs = run.epochs is None or run.epochs >= MEMBERS * _LEAST_EPOCHS
    has_time = run.minutes is None or run.minutes >= MEMBERS * _LEAST_MINUTES
    return takes <= _MOST_TAKES and has_epochs and has_time


def train_committee(train: Callable[[Run], Fitted], run: Run, links: int, values: int) -> Fitted:
    """Ctrl-C keeps the members that are finished, or else the first as far as it got."""
    members: list[Fitted] = []
    history = History()
    epochs, minutes = run.epochs and run.epochs // MEMBERS, run.minutes and run.minutes / MEMBERS
    while len(members) < MEMBERS and not history.interrupted:
        log.info("Training network %d of %d", len(members) + 1, MEMBERS)
        try:
            member = train(Run(MEMBERS * run.seed + len(members), epochs, minutes, run.device))
        except KeyboardInterrupt:
            if not members:
                raise
            member = replace(members[0], history=History(interrupted=True))
        if members and member.history.interrupted:
            history.interrupted = True
        else:
            members.append(member)
            history.extend(member.history)
    return Fitted(*combine(members, links, values), history)


def combine(members: Sequence[Fitted], links: int, values: int) -> tuple[StreamNet, Tally | None]:
    head = members[0].network.head
    labels, count = head.out_channels - 3, len(members)
    network = StreamNet(links, values, labels, head.in_channels, count).folded()
    _seat([member.network for member in members], network, links)
    if not (tallies := [member.tally for member in members if member.tally]):
        return network, None
    return network, _seat(tallies, Tally(tallies[0].read.conv.in_channels, labels, count), links)


def _seat[Network: nn.Module](
    members: Sequence[Network], committee: Network, links: int
) -> Network:
    states = [member.state_dict() for member in members]
    for name, own in committee.state_dict().items():
        own.copy_(_joined(name, torch.stack([state[name] for state in states]), own.shape, links))
    return committee.eval()


def _joined(name: str, each: Tensor, shape: torch.Size, links: int) -> Tensor:
    """`each` is [members, ...]."""
    if each.shape[1:] == shape:  # the head's bias, and statistics that all members share
        return each.double().mean(0)
    if name == "head.weight":
        return torch.cat(list(each), 1) / len(each)
    if name == "join.conv.weight":  # its inputs go by link first, so they form no groups
        by_link = each.unflatten(2, (links, -1))
        return torch.einsum("molit,mn->molnit", by_link, torch.eye(len(each))).reshape(shape)
    return each.flatten(0, 1)
