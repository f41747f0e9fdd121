"""Times large results from the upstream to a stored Handle, and measures the gateway's memory."""

import json
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from stdio_client import FIXTURE, WEAVER, Client, weaver

WORDS = [
    "order",
    "shipped",
    "late",
    "warehouse",
    "north",
    "refund",
    "open",
    "closed",
    "review",
    "pending",
    "north-east",
]


def record(rng: random.Random, number: int) -> dict[str, object]:
    note = " ".join(rng.choices(WORDS, k=12))
    return {
        "id": number,
        "sha": f"{rng.getrandbits(160):040x}",
        "total": rng.random() * 900,
        "note": note,
    }


def log_line(rng: random.Random, number: int) -> str:
    level = "ERROR" if number % 997 == 0 else "INFO"
    return f"2030-01-31T09:{number % 60:02}:00Z {level} job={number} {' '.join(rng.choices(WORDS, k=9))}"


def contact(rng: random.Random, number: int) -> str:
    return f"{number},{rng.choice(WORDS)},user{number}@corporate-mail.org,{' '.join(rng.choices(WORDS, k=8))}"


SHAPES: dict[str, tuple[str, str, str, Callable[[random.Random, int], str]]] = {
    "JSON records": ("[", ",", "]", lambda rng, number: json.dumps(record(rng, number))),
    "Log": ("", "\n", "", log_line),
    "CSV, a new address a row": ("id,state,contact,note\n", "\n", "", contact),
    "One hex string": ("", "", "", lambda rng, _: rng.randbytes(4096).hex()),
}


def generate(shape: str, size: int) -> str:
    opening, separator, closing, make = SHAPES[shape]
    rng, total = random.Random(1), 0
    pieces: list[str] = []
    while total < size:
        pieces.append(make(rng, len(pieces)))
        total += len(pieces[-1]) + len(separator)
    return opening + separator.join(pieces) + closing


def upstream_seconds(path: Path) -> float:
    client, started = Client([str(FIXTURE)]), time.perf_counter()
    client.send("tools/call", json.dumps({"name": "read_file", "arguments": {"path": str(path)}}))
    client.receive()
    seconds = time.perf_counter() - started
    client.close()
    return seconds


def main() -> None:
    print("| Result | MB | Upstream alone s | Through Weaver s | MB/s | Peak memory ÷ size |")
    print("|---|---|---|---|---|---|")
    for shape in SHAPES:
        for megabytes in (10, 100):
            with tempfile.TemporaryDirectory(dir=WEAVER.parent) as name:
                path = Path(name) / "result"
                path.write_text(generate(shape, megabytes * 10**6))
                client = weaver(Path(name))
                # The first large text loads the tokenizer, which is not what is timed here.
                client.call("call_read", tool="up.echo", arguments={"text": "word " * 9000})
                started = time.perf_counter()
                result = client.call(
                    "call_read", tool="up.read_file", arguments={"path": str(path)}
                )
                seconds, peak = time.perf_counter() - started, client.megabytes("VmHWM")
                assert result["_meta"]["weaver/frame"]["handle_refs"]
                client.close()
                cells = f"{upstream_seconds(path):.2f} | {seconds:.2f} | {megabytes / seconds:.0f}"
                print(f"| {shape} | {megabytes} | {cells} | {peak / megabytes:.1f} |", flush=True)


if __name__ == "__main__":
    main()
