"""The default networks as they are exported: block by block, with a memory of their last inputs."""

import torch
from torch import Tensor, nn

from stirwave.inference.gesture import STEP_FRAMES
from stirwave_models.gesture.dense_network import DenseNet
from stirwave_models.gesture.network import CONTEXT_FRAMES, DILATIONS, StreamNet
from stirwave_models.gesture.tally import Tally

_TALLY_SAY = 0.35  # where the network has 1; more costs known people what it gains for new ones


class Live(nn.Module):
    """Frames and a memory -> answers and the next memory."""

    memory_shape: tuple[int, ...]

    def replay(self, frames: Tensor) -> Tensor:
        """As the network's own `forward`: the first `CONTEXT_FRAMES` get no answers."""
        return self(frames, torch.zeros(self.memory_shape))[0][:, CONTEXT_FRAMES // STEP_FRAMES :]


class LiveNet(Live):
    def __init__(self, network: StreamNet, tally: Tally | None = None) -> None:
        super().__init__()
        self.network, self.tally, self._width = network, tally, network.head.in_channels
        rows = self._width + (tally.head.in_channels if tally else 0)
        self.memory_shape = 1, rows, 2 * sum(DILATIONS)

    def forward(self, frames: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self.network.compress(frames)
        if not self.tally:
            return self._answer(inputs, memory)
        answers, kept = self._answer(inputs, memory[:, : self._width])
        logits, read = self.tally(inputs, memory[:, self._width :])
        answers = torch.cat([answers[..., :-3] + _TALLY_SAY * logits, answers[..., -3:]], 2)
        return answers, torch.cat([kept, read[..., -self.memory_shape[2] :]], 1)

    def _answer(self, inputs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        state, kept = self.network.embed(inputs), []
        pasts = memory.split([2 * dilation for dilation in DILATIONS], 2)
        for block, dilation, past in zip(self.network.blocks, DILATIONS, pasts, strict=True):
            joined = torch.cat([past, state], 2)
            kept.append(joined[..., -2 * dilation :])
            state = state + block(joined)
        return self.network.answer(state), torch.cat(kept, 2)


class LiveDenseNet(Live):
    def __init__(self, network: DenseNet) -> None:
        super().__init__()
        self.network, self.memory_shape = network, (1, sum(network.memory_sizes))

    def forward(self, frames: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        pasts, kept = iter(memory[0].split(self.network.memory_sizes)), []

        def extend(rows: Tensor, count: int) -> Tensor:
            joined = torch.cat([next(pasts).view(count, *rows.shape[1:]), rows])
            kept.append(joined[-count:].flatten())
            return joined

        return self.network.answer(frames, extend), torch.cat(kept)[None]
