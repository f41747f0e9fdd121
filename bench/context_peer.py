"""Times PyPI's contextweaver on the events of `cargo bench -p weaver-context`.

Usage: unshare -rn python bench/context_peer.py [EVENTS]

Without a network, contextweaver cannot fetch its tokenizer and estimates token
counts instead, which only makes it faster.
"""

import statistics
import sys
import time
from collections.abc import Iterator
from importlib.metadata import version
from itertools import islice

from contextweaver.context.manager import ContextManager
from contextweaver.types import ContextItem, ItemKind, Phase

QUERY = "What did we find about w17 and w4242 in the w3 report?"
BUDGET = 8000


def seeded_words() -> Iterator[str]:
    state = 1
    while True:
        state = (state * 6364136223846793005 + 1) % 2**64
        yield f"w{(state >> 33) % (2 << ((state >> 20) % 14))}"


def events(count: int) -> Iterator[ContextItem]:
    words = seeded_words()

    def take(length: int) -> str:
        return " ".join(islice(words, length))

    for n in range(count - 1):
        match n % 4:
            case 0:
                yield ContextItem(f"e{n}", ItemKind.user_turn, take(12))
            case 1:
                yield ContextItem(f"e{n}", ItemKind.tool_call, f'search({{"q":"{take(4)}"}})')
            case 2:
                yield ContextItem(f"e{n}", ItemKind.tool_result, take(80), parent_id=f"e{n - 1}")
            case _:
                yield ContextItem(f"e{n}", ItemKind.agent_msg, take(25))
    yield ContextItem("last", ItemKind.user_turn, QUERY)


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    manager = ContextManager()
    for event in events(count):
        manager.ingest(event)
    seconds: list[float] = []
    for _ in range(3):
        start = time.process_time()
        pack = manager.build_sync(phase=Phase.answer, query=QUERY, budget_tokens=BUDGET)
        seconds.append(time.process_time() - start)
    print(
        f"contextweaver {version('contextweaver')}: {count} events, budget {BUDGET}, "
        f"build {statistics.median(seconds) * 1000:.0f} ms of CPU, {len(pack.prompt)} characters"
    )


if __name__ == "__main__":
    main()
