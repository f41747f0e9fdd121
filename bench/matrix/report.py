"""The matrix as Markdown, and its gaps, worst first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from matrix.contenders import INTERFACES, Contender
from matrix.features import Feature

LEAD = 2
# The larger input is ten times the smaller, and a fifth more is within the noise.
MOST_GROWTH = 12

# Seconds, or why there are none.
Outcome = float | str


@dataclass
class Row:
    feature: Feature
    # By contender, for the smaller input and then the larger.
    outcomes: dict[str, list[Outcome]] = field(default_factory=dict)
    peers: list[Contender] = field(default_factory=list)
    larger_megabytes: float = 0

    def seconds(self, name: str, size: int) -> float | None:
        found = self.outcomes.get(name, [])[size : size + 1]
        return found[0] if found and isinstance(found[0], float) else None

    def growth(self, name: str) -> float | None:
        small, large = self.seconds(name, 0), self.seconds(name, 1)
        return large / small if small and large else None

    def leads(self, interface: str, size: int) -> list[tuple[float, Contender]]:
        """How many times faster than each of its peers an interface is, the best peer first."""
        ours = self.seconds(interface, size)
        rivals = [peer for peer in self.peers if interface in peer.beside and not peer.is_floor]
        timed = [(self.seconds(peer.name, size), peer) for peer in rivals]
        found = [(theirs / ours, peer) for theirs, peer in timed if theirs and ours]
        return sorted(found, key=lambda it: it[0])

    def input(self, size: int) -> str:
        return f"{self.feature.size * 10**size:,} {self.feature.unit}"


class Gap(NamedTuple):
    times: float
    feature: str
    interface: str
    what: str


def number(value: float) -> str:
    """Two or three digits, and never an exponent."""
    return f"{value:,.{max(0, 1 - math.floor(math.log10(value)))}f}"


def times(row: Row, name: str) -> str:
    if name not in row.outcomes:
        return "–"
    cells = [
        number(it * 1e3) if isinstance(it, float) else "**failed**" for it in row.outcomes[name]
    ]
    growth = row.growth(name)
    return " / ".join([*cells, "not run"][:2]) + (f" (×{growth:.1f})" if growth else "")


def lead(row: Row, interface: str) -> str:
    best = [row.leads(interface, size)[:1] for size in (0, 1)]
    names = dict.fromkeys(peer.name for found in best for _, peer in found)
    if not names:
        return "no peer" if interface in row.outcomes else "–"
    ratios = " / ".join(number(found[0][0]) if found else "?" for found in best)
    return f"{ratios} ({' / '.join(names)})"


def gaps(row: Row, interface: str) -> Iterator[Gap]:
    feature = row.feature

    def gap(short: float, what: str) -> Iterator[Gap]:
        if short > 1:
            yield Gap(short, feature.name, INTERFACES[interface], what)

    if large := row.seconds(interface, 1):
        if most := feature.seconds.get(interface):
            took = f"{number(large * 1e3)} ms on {row.input(1)}"
            yield from gap(large / most, f"{took}; the goal is {number(most * 1e3)}")
        if fewest := feature.megabytes_a_second.get(interface):
            rate = row.larger_megabytes / large
            yield from gap(fewest / rate, f"{number(rate)} MB/s; the goal is {fewest}")
    if (growth := row.growth(interface) or 0) > MOST_GROWTH:
        yield from gap(growth / 10, f"Grows {growth:.1f} times on ten times the input")
    shortfalls = [
        (goal / ratio, goal, ratio, size, peer)
        for size in (0, 1)
        for ratio, peer in row.leads(interface, size)
        for goal in [feature.lead.get(interface, LEAD) if peer.is_reference else LEAD]
    ]
    if shortfalls:
        short, goal, ratio, size, peer = max(shortfalls, key=lambda it: it[0])
        less = ", which does less" if peer.features[feature.name] else ""
        speed = f"{number(ratio)} times the speed of {peer.name}{less}"
        yield from gap(short, f"{speed}, on {row.input(size)}; the goal is {goal:g}")


def failures(rows: list[Row]) -> list[list[str]]:
    return [
        [row.feature.name, name, row.input(size), outcome.replace("|", "\\|")]
        for row in rows
        for name, outcomes in row.outcomes.items()
        for size, outcome in enumerate(outcomes)
        if isinstance(outcome, str)
    ]


def table(title: str, head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [head, *rows]]
    lines.insert(1, "|---" * len(head) + "|")
    return f"{title}\n\n" + ("\n".join(lines) if rows else "None.")


def markdown(rows: list[Row], faces: list[str]) -> str:
    head = ["", *(INTERFACES[face] for face in faces)]
    found = sorted((it for row in rows for face in faces for it in gaps(row, face)), reverse=True)
    parts = [
        table(
            "### Features",
            ["", "What is timed", "Usual input"],
            [[row.feature.name, row.feature.what, row.input(0)] for row in rows],
        ),
        table(
            "### Weaver\n\nMedian ms on the usual input / on ten times that (growth).",
            head,
            [[row.feature.name, *(times(row, face) for face in faces)] for row in rows],
        ),
        table(
            "### Times faster than the best peer",
            head,
            [[row.feature.name, *(lead(row, face) for face in faces)] for row in rows],
        ),
        table(
            "### Peers",
            ["", "Peer", "Median ms", "Where it does less"],
            [
                [row.feature.name, it.name, times(row, it.name), it.features[row.feature.name]]
                for row in rows
                for it in row.peers
            ],
        ),
        table(
            "### Gaps",
            ["Times short", "Feature", "Interface", "Gap"],
            [[f"{gap.times:.2f}", *gap[1:]] for gap in found],
        ),
    ]
    if failed := failures(rows):
        parts.append(table("### Failures", ["", "Contender", "Input", "Error"], failed))
    return "\n\n".join(parts)
