"""Which takes to ask for. A plan is what the dataset still lacks, so a rerun resumes."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from stirwave.events import NO_GESTURE

EMPTY = "empty"
_INSTRUCTIONS = {
    EMPTY: "Everybody leave the room",
    "walk": "Walk about, with no gesture",
    "sit": "Sit down or stand up, with no gesture",
    "fidget": "Fidget or type, with no gesture",
}
_OTHER_ACTIVITIES = [activity for activity in _INSTRUCTIONS if activity != EMPTY]


@dataclass(frozen=True)
class Prompt:
    column: str  # `gesture` or `cells`
    label: str
    activity: str  # gesture, stand, or a key of _INSTRUCTIONS

    @property
    def needs_motion(self) -> bool:
        return self.activity not in (EMPTY, "stand")

    @property
    def instruction(self) -> str:
        if self.activity == "gesture":
            return f"Make the gesture {self.label}"
        if self.activity == "stand":
            cells = self.label.split()
            if len(cells) == 1:
                return f"Stand in cell {cells[0]}"
            return f"One person stand in each of cells {', '.join(cells)}"
        return _INSTRUCTIONS[self.activity]


def gesture_plan(gestures: Sequence[str], repetitions: int, seed: str) -> list[Prompt]:
    """Round after round of every gesture, shuffled, with one take that is none in each."""
    generator = random.Random(seed)
    prompts = [Prompt("gesture", NO_GESTURE, EMPTY)]
    for repetition in range(repetitions):
        other = _OTHER_ACTIVITIES[repetition % len(_OTHER_ACTIVITIES)]
        turn = [Prompt("gesture", name, "gesture") for name in gestures]
        turn.append(Prompt("gesture", NO_GESTURE, other))
        prompts += generator.sample(turn, len(turn))
    return prompts


def cell_plan(cells: Sequence[int], repetitions: int, people: int, seed: str) -> list[Prompt]:
    """The day's baseline, then rounds of every cell, an empty room, and groups of people."""
    generator = random.Random(seed)
    empty = Prompt("cells", "", EMPTY)
    prompts = [empty]
    for _ in range(repetitions):
        groups = [[cell] for cell in cells]
        for size in range(2, min(people, len(cells)) + 1):
            groups += [generator.sample(cells, size) for _ in range(math.ceil(len(cells) / 5))]
        turn = [Prompt("cells", " ".join(map(str, sorted(group))), "stand") for group in groups]
        prompts += generator.sample([*turn, empty], len(turn) + 1)
    return prompts


def remaining(plan: Sequence[Prompt], done: Sequence[Prompt]) -> list[Prompt]:
    unmatched = Counter(_key(prompt) for prompt in done)
    rest = []
    for prompt in plan:
        unmatched[_key(prompt)] -= 1
        if unmatched[_key(prompt)] < 0:
            rest.append(prompt)
    return rest


def _key(prompt: Prompt) -> tuple[str, str, str]:
    return prompt.column, prompt.label.casefold(), prompt.activity
