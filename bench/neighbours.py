"""Small calls while the same gateway is busy with something else, and eight gateways on one state."""

import json
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inputs import catalogue, generate
from stdio_client import FIXTURE, WEAVER, Client, fixture_server, weaver

GATEWAYS = 8
# A steady pace, so that a stall shows in every call that would have come during it.
INTERVAL = 0.002


def read(tool: str, **arguments: str) -> str:
    return json.dumps({"name": "call_read", "arguments": {"tool": tool, "arguments": arguments}})


def report(name: str, seconds: list[float]) -> None:
    cuts = statistics.quantiles(seconds, n=100)
    cells = " | ".join(f"{value * 1e3:.2f}" for value in (cuts[49], cuts[98], max(seconds)))
    print(f"| {name} | {len(seconds):,} | {cells} |", flush=True)


def paced(client: Client, beside: str | None = None, seconds: float = 3) -> list[float]:
    """Latencies of small calls for `seconds`, or until the call `beside` them is answered."""
    if beside:
        client.send("tools/call", beside)
    is_busy, due, latencies = bool(beside), time.perf_counter(), []
    until = due + seconds
    while is_busy or (not beside and due < until) or due < time.perf_counter() - INTERVAL:
        time.sleep(max(0, due - time.perf_counter()))
        client.send("tools/call", read("up.echo", text="a short text"))
        while b"a short text" not in (response := client.receive()):
            assert is_busy and b'"isError":true' not in response, response
            is_busy = False
        latencies.append(time.perf_counter() - due)
        due += INTERVAL
    return latencies


def in_folder(measure: Callable[[Path], None]) -> None:
    with tempfile.TemporaryDirectory(dir=WEAVER.parent) as name:
        measure(Path(name))


def beside_calls(folder: Path) -> None:
    large = folder / "large.json"
    large.write_text(generate("JSON records", 10**8))
    client = weaver(folder, f'[servers.other]\ncommand = "{FIXTURE}"\n')
    for server in ("up", "other"):
        client.call("call_read", tool=f"{server}.echo", arguments={"text": "warm"})
    report("Nothing", paced(client))
    report("A call that takes 3 s", paced(client, read("up.sleep", ms="3000")))
    report("A 100 MB result", paced(client, read("other.read_file", path=str(large))))
    large.write_text(generate("JSON records", 2 * 10**7))
    steps = [
        {"id": "rows", "tool": "other.read_file", "args": {"path": str(large)}},
        {"id": "done", "tool": "other.echo", "args": {"text": "done"}},
    ]
    flow = json.dumps({"name": "run_flow", "arguments": {"flow": {"steps": steps}}})
    report("A flow that reads 20 MB", paced(client, flow))
    client.close()


def beside_embedding(folder: Path) -> None:
    config, tools = folder / "weaver.toml", folder / "tools.json"
    tools.write_text(json.dumps(catalogue(random.Random(1), 3000)))
    config.write_text(fixture_server("many", tools) + fixture_server("up"))
    # The model is kept from earlier runs, and the vectors are not.
    models = Path(os.environ["WEAVER_CACHE"], "models").resolve()
    models.mkdir(parents=True, exist_ok=True)
    (folder / "models").symlink_to(models)
    serve = [str(WEAVER), "serve", "--config", str(config), "--state", f"{folder}/state"]
    client = Client(["env", f"WEAVER_CACHE={folder}", *serve])
    client.call("call_read", tool="up.echo", arguments={"text": "warm"})
    client.call("find_tools", query="archive an invoice")
    before = client.cpu_seconds()
    latencies = paced(client)
    assert client.cpu_seconds() - before > 1.5, "nothing was embedded; is the model there?"
    report("Embedding 3,000 tools", latencies)
    client.close()


def sharing_state(folder: Path) -> None:
    clients = [weaver(folder, '[policy]\nallow = ["up.*"]\n') for _ in range(GATEWAYS)]

    def work(client: Client) -> list[float]:
        latencies, until = list[float](), time.perf_counter() + 10
        while (started := time.perf_counter()) < until:
            address = f"user{len(latencies)}@corporate-mail.org"
            match len(latencies) % 10:
                case 0:
                    mail = {"to": "nobody", "body": ""}
                    client.call("call_write", tool="up.send_mail", arguments=mail)
                case 1:
                    steps = [{"id": "a", "tool": "up.echo", "args": {"text": address}}]
                    client.call("run_flow", flow={"steps": steps})
                case _:
                    client.call("call_read", tool="up.echo", arguments={"text": "a short text"})
            latencies.append(time.perf_counter() - started)
        client.close()
        return latencies

    with ThreadPoolExecutor(GATEWAYS) as pool:
        latencies = [seconds for each in pool.map(work, clients) for seconds in each]
    report("Seven more gateways on its state, all flat out, with no error", latencies)


def main() -> None:
    print("| A small call beside | Calls | p50 ms | p99 ms | Worst ms |\n|---|---|---|---|---|")
    for measure in (beside_calls, beside_embedding, sharing_state):
        in_folder(measure)


if __name__ == "__main__":
    main()
