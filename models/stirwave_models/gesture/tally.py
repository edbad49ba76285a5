"""A second opinion on the label: a linear discriminant on the mean input of the last 2.2 s.

The network also learns the order and rhythm of the training people's strokes, which a new person
does not share. A mean has no rhythm, and a discriminant plays down whatever varies among the takes
of one gesture. The two go wrong on different gestures, so their logits are added.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d

from stirwave.inference.gesture import STEP_FRAMES
from stirwave_models.gesture.streams import Composer, Stream

_STEPS = 28
_GESTURES = 800  # varied performances to fit on
_PER_STREAM = 24
_SHRINKAGE = 0.1  # of the covariance, towards its diagonal
_USUAL_LEAD = 4.0  # of the best logit over the next: the network's, so that neither rules


class Tally(nn.Module):
    def __init__(self, weights: Tensor, bias: Tensor) -> None:
        """`weights` is [labels, inputs]."""
        super().__init__()
        self.labels, inputs = weights.shape
        self.vote = nn.Conv1d(inputs, self.labels, STEP_FRAMES, STEP_FRAMES)
        each_frame = weights[..., None].expand(-1, -1, STEP_FRAMES) / STEP_FRAMES
        self.vote.load_state_dict({"weight": each_frame, "bias": bias})

    def forward(self, inputs: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """[1, inputs, frames] and earlier votes -> logits [1, steps, labels], and the votes."""
        votes = torch.cat([past, self.vote(inputs)], 2)
        return _mean(votes[..., past.shape[2] - _STEPS + 1 :]).transpose(1, 2), votes


def fit_tally(
    compress: Callable[[Tensor], Tensor], composer: Composer, labels: Sequence[str], seed: int
) -> Tally:
    """`compress` turns frames into the network's inputs."""
    seen, named = [], []
    for stream in _streams(composer, labels, np.random.default_rng([seed, 3])):
        label, ended, _ = stream.targets(labels)
        steps = np.flatnonzero(ended == 1)[::2]
        inputs = avg_pool1d(compress(torch.as_tensor(stream.frames[None])), STEP_FRAMES)
        seen.append(_mean(inputs)[0].T[-len(label) :][steps])
        named.append(torch.as_tensor(label[steps]))
    means, true = torch.cat(seen).double(), torch.cat(named)

    centres = torch.stack([means[true == index].mean(0) for index in range(len(labels))])
    within = (1 - _SHRINKAGE) * torch.cov((means - centres[true]).T)
    covariance = within + _SHRINKAGE * torch.diag(means.var(0) + 1e-6)
    weights = torch.linalg.solve(covariance, (centres - means.mean(0)).T).T
    bias = -(weights * (centres + means.mean(0))).sum(1) / 2
    best, second = (means @ weights.T + bias).topk(2).values.T
    scale = _USUAL_LEAD / (best - second).median().clamp(min=_USUAL_LEAD)
    return Tally((scale * weights).float(), (scale * bias).float())


def _mean(steps: Tensor) -> Tensor:
    return avg_pool1d(steps, _STEPS, 1)


def _streams(
    composer: Composer, labels: Sequence[str], rng: np.random.Generator
) -> Iterator[Stream]:
    """With as many gestures of each label."""
    own = np.array([clip.label for clip in composer.gestures])
    each = _GESTURES // len(labels)
    order = np.concatenate([rng.choice(np.flatnonzero(own == label), each) for label in labels])
    for chosen in np.array_split(rng.permutation(order), _GESTURES // _PER_STREAM):
        yield composer.compose(rng, chosen.tolist(), STEP_FRAMES)
