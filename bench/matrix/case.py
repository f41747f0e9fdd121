"""One cell: its input, its clock, and the loop that runs and checks its rounds."""

import json
import statistics
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import count, cycle
from pathlib import Path
from typing import Any, NamedTuple

from inputs import ROUND

FEWEST_ROUNDS = 5
# A slow cell stops short of FEWEST_ROUNDS after this many times its share.
PATIENCE = 3


class Turn(NamedTuple):
    """A question, and the words that a right answer has and lacks, each under a label."""

    ask: str
    has: dict[str, str]
    lacks: dict[str, str]


class Clock:
    """Times `with` blocks. A round's time is that of the last block to end before its answer."""

    def __init__(self) -> None:
        self.starts: list[float] = []
        self.seconds: float | None = None

    def __enter__(self) -> None:
        self.starts.append(time.perf_counter())

    def __exit__(self, *_: object) -> None:
        self.seconds = time.perf_counter() - self.starts.pop()


class Case:
    def __init__(self, feature: str, inputs: Path, folder: Path, seconds: float) -> None:
        """All the contenders share `inputs`, and `folder` is this one's alone."""
        self.feature, self.inputs, self.folder, self.seconds = feature, inputs, folder, seconds
        about = self.json("case.json")
        self.size: int = about["size"]
        self.servers: dict[str, str | None] = about["servers"]
        self.turns = [Turn(*turn) for turn in about["turns"]]
        self.state = Path(about["state"] or folder / "state")
        self.config, self.clock = inputs / "weaver.toml", Clock()

    def text(self, name: str) -> str:
        return (self.inputs / name).read_text()

    def json(self, name: str) -> Any:
        return json.loads(self.text(name))

    def asks(self) -> Iterator[str]:
        return (turn.ask for turn in cycle(self.turns))

    def results(self) -> Iterator[str]:
        """A tool's result, with new addresses each time."""
        text = self.text("result.json")
        return (text.replace(ROUND, str(number)) for number in count())


Rounds = Generator[object, None, None]
Cell = Callable[[Case], Rounds]


def check(turn: Turn, answer: str, excused: tuple[str, ...]) -> None:
    for label, words in turn.has.items():
        if words not in answer and label not in excused:
            raise ValueError(f"the answer lacks {label}, {words[:80]!r}: {answer[:400]!r}")
    for label, words in turn.lacks.items():
        if words in answer and label not in excused:
            raise ValueError(f"the answer shows {label}, {words[:80]!r}")


def median_seconds(cell: Cell, case: Case, excused: tuple[str, ...]) -> float:
    """The first round warms up. It is checked, and not counted."""
    times: list[float] = []
    with closing(cell(case)) as rounds:
        for turn, answer in zip(cycle(case.turns), rounds):
            check(turn, str(answer), excused)
            assert case.clock.seconds is not None, "the round timed nothing"
            times.append(case.clock.seconds)
            case.clock.seconds = None
            if len(times) == 1:
                began = time.perf_counter()
                continue
            share = case.seconds * (1 if len(times) > FEWEST_ROUNDS else PATIENCE)
            if time.perf_counter() - began > share:
                break
    return statistics.median(times[1:])
