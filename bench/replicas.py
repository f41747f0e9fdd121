"""Times calls through replicas on PostgreSQL, beside FastMCP's proxy, and what each call costs.

The client, the gateways, their servers and the database all share this machine's cores.
"""

import argparse
import json
import os
import secrets
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import peers
import psutil
from http_client import TEXT, issue_token, serving
from stdio_client import configured, scratch

sys.path.append(str(Path(__file__).parents[1] / "tests/real"))
from services import Postgres

ECHO = json.dumps({"name": "echo", "arguments": TEXT})
READ = json.dumps({"name": "call_read", "arguments": {"tool": "up.echo", "arguments": TEXT}})
MAIL = {"tool": "up.send_mail", "arguments": {"to": TEXT["text"], "body": "Hello."}}
WRITE = json.dumps({"name": "call_write", "arguments": MAIL})
POLICY = '[policy]\nallow = ["up.*"]\n'


@dataclass
class Case:
    name: str
    params: str = READ
    in_flight: int = 16
    replicas: int = 1
    on_postgres: bool = True
    threads: int | None = None


CASES = [
    Case("PostgreSQL"),
    Case("PostgreSQL, one thread", threads=1),
    Case("PostgreSQL, 128 in flight", in_flight=128),
    Case("PostgreSQL, writes", params=WRITE),
    Case("PostgreSQL, writes, 128 in flight", params=WRITE, in_flight=128),
    Case("PostgreSQL, three replicas", replicas=3),
    Case("PostgreSQL, three replicas, 128 in flight each", replicas=3, in_flight=128),
    Case("SQLite", on_postgres=False),
    Case("SQLite, one thread", on_postgres=False, threads=1),
]


def database_costs(postgres: Postgres, url: str) -> list[float]:
    """So far: CPU microseconds, bytes of write-ahead log, and bytes of tables and indexes."""
    assert postgres.process
    query = "SELECT pg_current_wal_insert_lsn() - '0/0', pg_database_size(current_database())"
    sizes = [float(size) for size in postgres.sql(url, query).split("|")]
    parent = psutil.Process(postgres.process.pid)
    seconds = sum(parent.cpu_times()[:4])
    for child in parent.children():
        try:
            seconds += sum(child.cpu_times()[:2])
        except psutil.NoSuchProcess:
            continue
    return [seconds * 1e6, *sizes]


def measure(
    case: Case,
    commands: list[list[str]],
    token: str,
    calls: int,
    other_costs: Callable[[], list[float]] = list,
) -> float:
    """Prints the row of `case`, and gives its calls a second. Each replica has a client process."""
    with ExitStack() as stack:
        served = [stack.enter_context(serving(command, token)) for command in commands]
        clients = stack.enter_context(ProcessPoolExecutor(len(served)))

        def run(count: int) -> None:
            work = (case.params, count, case.in_flight)
            for done in [clients.submit(session.calls_a_second, *work) for session, _ in served]:
                done.result()

        def costs() -> list[float]:
            return [sum(sum(it.cpu_times()[:2]) for _, it in served) * 1e6, *other_costs()]

        each = max(calls // len(served), case.in_flight)
        run(max(each // 5, case.in_flight))
        latency = served[0][0].latency(case.params, min(each, 500))
        before, started = costs(), time.perf_counter()
        run(each)
        seconds, total = time.perf_counter() - started, each * len(served)
        spent = [f"{(new - old) / total:,.0f}" for old, new in zip(before, costs(), strict=True)]
    cells = [case.name, f"{latency * 1e3:.2f}", f"{total / seconds:,.0f}", *spent, "", "", ""]
    print(f"| {' | '.join(cells[:7])} |", flush=True)
    return total / seconds


def measure_weaver(case: Case, postgres: Postgres, calls: int) -> float:
    with scratch() as folder:
        url = postgres.new_database()
        config = POLICY + (f'[store]\nurl = "{url}"\n' if case.on_postgres else "")
        threads = [f"TOKIO_WORKER_THREADS={case.threads}"] if case.threads else []
        weavers = [
            ["env", *threads, *configured(folder, config, folder / str(number))]
            for number in range(case.replicas)
        ]
        token = issue_token(weavers[0])
        commands = [[*weaver, "serve", "--http", "PORT"] for weaver in weavers]
        if not case.on_postgres:
            return measure(case, commands, token, calls)
        return measure(case, commands, token, calls, lambda: database_costs(postgres, url))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=30_000, help="calls in each measurement")
    calls = parser.parse_args().calls
    peers.go_offline()
    os.environ["WEAVER_KEY"] = secrets.token_hex(32)

    print("| | p50 ms | Calls/s | Gateway CPU µs | Database CPU µs | Log bytes | Table bytes |")
    print("|---|---|---|---|---|---|---|")
    proxy = peers.fastmcp(over_http=True)
    baseline = measure(Case("FastMCP proxy", params=ECHO), [proxy], "", calls // 10)
    with Postgres() as postgres:
        rates = [measure_weaver(case, postgres, calls) for case in CASES]
    print(f"\nOne replica on PostgreSQL: {rates[0] / baseline:.1f} times FastMCP's calls a second")


if __name__ == "__main__":
    main()
