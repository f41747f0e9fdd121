"""Mixed calls, flows and large results from many clients, while servers are killed and hung.

It fails unless every request is answered, memory, descriptors and processes stay flat, the state
folder stays within its quotas, and the audit log verifies. Quotas and retention scale with the
options, so that each is reached in the first quarter. On a machine that cannot keep the pace
they are reached late, and the run fails.
"""

import argparse
import json
import math
import random
import re
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil
from http_client import Session, serving
from inputs import SHAPES, generate
from stdio_client import FIXTURE, WEAVER

SERVERS = ["a", "b", "c", "d"]
# For 200 clients, 20 minutes and the default pause.
QUOTA_MEGABYTES = {"handles": 200, "placeholders": 100, "journals": 20}
# The audit log has no quota, so it is allowed this for each record within its retention.
RECORD_BYTES = 750
LOG_MEGABYTES = 64
PATIENCE_SECONDS = 60
WEIGHTS = {"read": 60, "masked": 10, "search": 10, "write": 8, "flow": 8, "slow": 3.5, "large": 0.5}
SETTINGS = """
[router]
semantic = false
[policy]
allow = ["*.send_mail"]
[firewall]
handle_quota = "{handles}MB"
placeholder_quota = "{placeholders}MB"
[runs]
journal_quota = "{journals}MB"
[audit]
retention = "{retention}s"
"""


@dataclass
class Agent:
    session: Session
    rng: random.Random
    files: list[Path]
    outcomes: Counter[tuple[str, bool]] = field(default_factory=Counter)

    def work(self, until: float, pause: float) -> None:
        with self.session.connect() as connection:
            connection.settimeout(PATIENCE_SECONDS)
            while time.monotonic() < until:
                time.sleep(self.rng.uniform(0, 2 * pause))
                [kind] = self.rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
                self.outcomes[kind, self.attempt(connection, kind)] += 1

    def echo(self, text: str) -> str:
        call = {"name": "call_read", "arguments": {"tool": "a.echo", "arguments": {"text": text}}}
        with self.session.connect() as connection:
            self.session.send(connection, "tools/call", json.dumps(call))
            return self.session.receive(connection).decode()

    def placeholder(self, name: str) -> str:
        found = re.search(r"\[\[email:\w+]]", self.echo(f"{name}@corporate-mail.org"))
        assert found
        return found[0]

    def attempt(self, connection: socket.socket, kind: str) -> bool:
        """Whether it worked. A success must be this request's own result."""

        def ask(name: str, expected: str, **arguments: Any) -> str:
            params = json.dumps({"name": name, "arguments": arguments})
            self.session.send(connection, "tools/call", params)
            answer = self.session.receive(connection).decode()
            assert f'"id":{self.session.sent},' in answer and '"result"' in answer, answer
            if '"isError":true' in answer:
                return ""
            assert expected in answer and not re.search(r"\w@corporate-mail", answer), answer
            return answer

        server, mark = self.rng.choice(SERVERS), f"mark {self.rng.getrandbits(40):x}z"

        def read(tool: str, expected: str, **arguments: str) -> str:
            return ask("call_read", expected, tool=f"{server}.{tool}", arguments=arguments)

        match kind:
            case "read":
                answer = read("echo", mark, text=mark)
            case "masked":
                address = f"user{self.rng.randrange(10**6)}@corporate-mail.org"
                answer = read("echo", "[[email:", text=f"{mark} {address}")
            case "search":
                answer = ask("find_tools", "send_mail", query="send a mail")
            case "write":
                mail = {"to": mark, "body": ""}
                answer = ask("call_write", mark, tool=f"{server}.send_mail", arguments=mail)
            case "flow":
                listed = json.dumps({"all": [mark] * 3})
                first = {"id": "one", "tool": f"{server}.echo", "args": {"text": listed}}
                each = {"for_each": "${one.all}", "args": {"text": "${item}"}}
                steps = [first, {"id": "two", "tool": f"{self.rng.choice(SERVERS)}.echo", **each}]
                answer = ask("run_flow", mark, flow={"steps": steps, "output": "${two}"})
            case "slow":
                answer = read("sleep", "done", ms=str(self.rng.randrange(1000)))
            case _:
                answer = read("read_file", "handle_refs", path=str(self.rng.choice(self.files)))
                if handle := re.search(r'"handle_refs":\["([^"]+)', answer):
                    answer = ask("expand", "text", handle=handle[1], limit=3)
        return bool(answer)


def harass(gateway: psutil.Process, done: threading.Event) -> Counter[str]:
    rng, faults = random.Random(1), Counter[str]()
    while not done.wait(rng.uniform(2, 10)):
        with suppress(psutil.NoSuchProcess, IndexError):
            servers = [it for it in gateway.children(recursive=True) if it.name() == FIXTURE.name]
            server = rng.choice(servers)
            if rng.random() < 0.5:
                faults["killed"] += 1
                server.kill()
            else:
                faults["hung"] += 1
                server.suspend()
                done.wait(rng.uniform(1, 6))
                server.resume()
    return faults


def sample(gateway: psutil.Process, state: Path) -> dict[str, float]:
    def megabytes(pattern: str) -> float:
        total = 0
        for file in state.glob(pattern):
            with suppress(FileNotFoundError):
                total += file.stat().st_size
        return total / 2**20

    return {
        "Memory MB": gateway.memory_info().rss / 2**20,
        "Descriptors": gateway.num_fds(),
        "Processes": len(gateway.children(recursive=True)),
        "Handles MB": megabytes("handles/*"),
        "Database MB": megabytes("weaver.db"),
        "Write-ahead log MB": megabytes("weaver.db-wal"),
        "State folder MB": megabytes("**/*"),
    }


def judge(samples: list[dict[str, float]], allowed: dict[str, float]) -> list[str]:
    """The first quarter fills the caches, so the second is what the last must stay near."""
    size = len(samples) // 4
    print("| Median | " + " | ".join(f"Quarter {n}" for n in range(1, 5)) + " | Peak | Allowed |")
    print("|---|---|---|---|---|---|---|")
    faults = []
    for name in samples[0]:
        values = [each[name] for each in samples]
        medians = [statistics.median(values[n * size : (n + 1) * size]) for n in range(4)]
        cells = [f"{it:,.0f}" for it in [*medians, max(values)]]
        cells.append(f"{allowed[name]:,.0f}" if name in allowed else "")
        print(f"| {name} | {' | '.join(cells)} |")
        # The log's length jumps with the timing of checkpoints, so it has only its bound.
        if name not in ("Write-ahead log MB", "State folder MB") and medians[3] > medians[1] * 1.1:
            faults.append(f"{name} is not flat")
        if max(values) > allowed.get(name, math.inf):
            faults.append(f"{name} is over what is allowed")
    return faults


def allowances(quotas: dict[str, int], records: int) -> dict[str, float]:
    allowed = {
        # Files that are being replaced are counted together with their replacements.
        "Handles MB": max(quotas["handles"] * 1.05, quotas["handles"] + 4),
        "Database MB": quotas["placeholders"] + quotas["journals"] + records * RECORD_BYTES / 2**20,
        "Write-ahead log MB": LOG_MEGABYTES,
    }
    return allowed | {"State folder MB": sum(allowed.values())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--pause", type=float, default=0.4, help="a client's mean wait, in seconds")
    options = parser.parse_args()
    scale = options.clients / 200 * options.minutes / 20 * 0.4 / options.pause
    quotas = {name: math.ceil(size * scale) for name, size in QUOTA_MEGABYTES.items()}
    # A quota holds only if it is far larger than a result, so a short run has more, smaller ones.
    shrink = min(max(scale, 0.1), 1)
    WEIGHTS["large"] /= shrink
    retention = math.ceil(options.minutes * 6)

    with tempfile.TemporaryDirectory(dir=WEAVER.parent) as name:
        config, state = Path(name, "weaver.toml"), Path(name, "state")
        server = f'command = "{FIXTURE}"\nsharing = "shared"\ntimeout = "3s"\n'
        settings = SETTINGS.format(**quotas, retention=retention)
        config.write_text("".join(f"[servers.{it}]\n{server}" for it in SERVERS) + settings)
        files = [Path(name, f"result{number}") for number in range(len(SHAPES))]
        for file, shape in zip(files, SHAPES, strict=True):
            file.write_text(generate(shape, round(2e6 * shrink)))
        weaver = [str(WEAVER), "--config", str(config), "--state", str(state)]
        issue = [*weaver, "token", "issue", "--scope", "*", "--ttl", "1d", "--principal"]
        tokens = [
            subprocess.check_output([*issue, f"agent{number}"], text=True).strip()
            for number in range(options.clients)
        ]
        with (
            serving([*weaver, "serve", "--http", "PORT"], tokens[0]) as (first, gateway),
            ThreadPoolExecutor(options.clients + 1) as pool,
        ):
            agents = [
                Agent(Session(first.port, token), random.Random(number), files)
                for number, token in enumerate(tokens)
            ]
            oldest, began = agents[0].placeholder("first"), time.time()
            until, done = time.monotonic() + options.minutes * 60, threading.Event()
            working = [pool.submit(agent.work, until, options.pause) for agent in agents]
            harassing, samples = pool.submit(harass, gateway, done), []
            try:
                while time.monotonic() < until:
                    samples.append(sample(gateway, state))
                    time.sleep(1)
                for work in working:
                    work.result()
            finally:
                done.set()
            harassed = harassing.result()
            lost, kept = agents[0].echo(oldest), agents[0].echo(agents[0].placeholder("last"))

        outcomes = sum((agent.outcomes for agent in agents), Counter[tuple[str, bool]]())
        print(f"{outcomes.total():,} requests, all answered; servers: {dict(harassed)}")
        for kind in WEIGHTS:
            print(f"  {kind}: {outcomes[kind, True]:,} worked, {outcomes[kind, False]:,} failed")

        def printed(*arguments: str) -> list[str]:
            return subprocess.check_output([*weaver, "--json", *arguments], text=True).splitlines()

        records = json.loads("".join(printed("audit", "verify")))["records"]
        runs = len(printed("flow", "runs", "--limit", "1000000"))
        print(f"The audit log verifies. Kept: {records:,} records and {runs:,} runs")
        # Without this, a log that was never pruned would raise its own allowance.
        overdue = datetime.fromtimestamp(began + options.minutes * 60 - retention - 20, UTC)
        checks = {
            "over a fifth of one kind of request failed": all(
                outcomes[kind, True] > 4 * outcomes[kind, False] for kind in WEIGHTS
            ),
            "old records were kept": not printed("audit", "list", "--until", overdue.isoformat()),
            "the quota took no run, or all": 0 < runs < outcomes["flow", True],
            "the oldest placeholder was not refused": "read the value again" in lost,
            "the newest placeholder was refused": "[[email:" in kept and "again" not in kept,
        }
        faults = [fault for fault, holds in checks.items() if not holds]
        # The count is from just after a pruning, and the next comes five seconds later.
        faults += judge(samples, allowances(quotas, records * (retention + 5) // retention))
        if faults:
            raise SystemExit("Failed: " + "; ".join(faults))
        print("Passed")


if __name__ == "__main__":
    main()
