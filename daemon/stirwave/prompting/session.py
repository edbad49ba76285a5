"""Leads a person through a plan: prompt, countdown, capture, verdict."""

import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from stirwave.cli.console import print_json
from stirwave.client import Client
from stirwave.errors import UserError
from stirwave.ingest.capture import Captured, unpack
from stirwave.layout import Layout
from stirwave.printable import printable
from stirwave.prompting.dataset_writer import DatasetWriter
from stirwave.prompting.plan import EMPTY, Prompt
from stirwave.prompting.verdict import find_fault

MAX_ATTEMPTS = 4
LEAD_IN_S = 0.5  # of quiet before a movement, from which a model learns where it starts
_LEAVING_COUNTDOWNS = 4  # leaving the room takes longer than raising a hand


@dataclass(frozen=True)
class Session:
    client: Client
    layout: Layout
    writer: DatasetWriter
    seconds: float
    countdown_s: float
    pauses: bool  # wait for Enter between takes, which is also when one can be redone
    as_json: bool

    def run(self, prompts: Sequence[Prompt]) -> int:
        """Returns how many takes are still to be made."""
        done = 0
        while done < len(prompts) or self.pauses:
            answer = self._ask(prompts, done) if self.pauses else ""
            if answer == "r" and done:
                take = self.writer.replace_last(
                    prompts[done - 1], self._good_take(prompts[done - 1])
                )
            elif answer == "q" or done == len(prompts):
                break
            else:
                take = self.writer.add(prompts[done], self._good_take(prompts[done]))
                done += 1
            self._tell("saved", f"  Saved {take} ({done} of {len(prompts)})", take=take)
        return len(prompts) - done

    def _ask(self, prompts: Sequence[Prompt], done: int) -> str:
        step = (
            f"Next: {prompts[done].instruction}. Enter starts" if prompts[done:] else "Enter ends"
        )
        redo = ", r redoes the last take" if done else ""
        print(printable(f"{step}{redo}, q stops: "), end="", file=sys.stderr, flush=True)
        return (sys.stdin.readline() or "q").strip().lower()[:1]

    def _good_take(self, prompt: Prompt) -> Captured:
        for _ in range(MAX_ATTEMPTS):
            captured = self._capture(prompt)
            fault = find_fault(captured, self.layout, prompt, self.seconds)
            if fault is None:
                return captured
            self._tell("rejected", f"  Rejected: {fault}", reason=fault)
        raise UserError(
            f"{fault}, and {MAX_ATTEMPTS} takes in a row failed. `stirwave status` checks the"
            " links, and the same command resumes"
        )

    def _capture(self, prompt: Prompt) -> Captured:
        self._tell("prompt", prompt.instruction, label=prompt.label, activity=prompt.activity)
        left_s = self.countdown_s * (_LEAVING_COUNTDOWNS if prompt.activity == EMPTY else 1)
        while left_s > 0:
            if not self.as_json:
                print(f"  {left_s:.0f}", end="", file=sys.stderr, flush=True)
            time.sleep(min(left_s, 1))
            left_s -= 1
        with ThreadPoolExecutor(1) as waiting:
            capture = waiting.submit(self.client.capture, self.seconds)
            time.sleep(LEAD_IN_S if prompt.needs_motion else 0)
            # The bell is for a person who stands too far away to read.
            bell = "\a" if sys.stdout.isatty() and not self.as_json else ""
            print(bell, end="")
            self._tell("go", "  Go" if prompt.needs_motion else "  Keep still")
            return unpack(capture.result())

    def _tell(self, kind: str, text: str, **fields: object) -> None:
        if self.as_json:
            print_json({"type": kind, **fields})
        else:
            print(printable(text), flush=True)
