"""Fills a state folder with events through real calls, and times `weaver audit verify` on it."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from stdio_client import WEAVER, weaver

EVENTS_A_CALL = 3
ECHO = json.dumps(
    {"name": "call_read", "arguments": {"tool": "up.echo", "arguments": {"text": "x"}}}
)


def fill(folder: Path, state: Path, calls: int) -> None:
    client, longest_log = weaver(folder, state=state), 0
    for number, response in enumerate(client.in_flight(ECHO, calls)):
        assert b'"isError":true' not in response, response
        if number % 1000 == 0:
            longest_log = max(longest_log, (state / "weaver.db-wal").stat().st_size)
    client.close()
    print(f"{calls} calls; the write-ahead log reached {longest_log / 1e6:.0f} MB")


def verify(state: Path) -> None:
    started = time.perf_counter()
    command = [str(WEAVER), "audit", "verify", "--json", "--state", str(state)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert process.stdout
    report = json.load(process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    seconds, records = time.perf_counter() - started, report["records"]
    assert report["valid"], report
    size = (state / "weaver.db").stat().st_size
    print(
        f"{records} records of {size / records:.0f} bytes verified in {seconds:.2f} s: "
        f"{records / seconds:,.0f} a second "
        f"({records / (usage.ru_utime + usage.ru_stime):,.0f} a CPU second), "
        f"in {usage.ru_maxrss / 1024:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--state", type=Path, help="keep the state here, to time calls on it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        state = args.state or Path(folder) / "state"
        # A tenth first, to show that memory does not grow with the log.
        for tenths in (1, 9):
            fill(Path(folder), state, -(-args.events * tenths // (10 * EVENTS_A_CALL)))
            verify(state)


if __name__ == "__main__":
    main()
