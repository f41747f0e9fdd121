"""The time from starting `weaver serve` to its first search result, with 50 configured servers.

cargo build --release -p weaver --bins --example fixture && python3 bench/warm_start.py
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

from stdio_client import FIXTURE, WEAVER, Client

VERBS = ["list", "get", "create", "update", "delete", "search", "export", "archive"]
NOUNS = ["invoice", "ticket", "branch", "page", "user", "alert", "bucket", "event", "order"]


def write_config(folder: Path, servers: int, tools: int, semantic: bool) -> Path:
    choose = random.Random(1).choice
    lines = [f"[router]\nsemantic = {json.dumps(semantic)}"]
    for server in range(servers):
        listed = []
        for number in range(tools):
            verb, noun, owner = choose(VERBS), choose(NOUNS), choose(NOUNS)
            field = {"type": "string", "description": f"The id of the {noun} or of its {owner}."}
            listed.append(
                {
                    "name": f"{verb}_{noun}_{number}",
                    "description": f"Use this to {verb} the {noun} of one {owner}. " * 4,
                    "inputSchema": {"type": "object", "properties": dict.fromkeys(NOUNS, field)},
                }
            )
        file = folder / f"{server}.json"
        file.write_text(json.dumps(listed))
        lines.append(f'[servers.s{server}]\ncommand = "{FIXTURE}"\nenv.FIXTURE_TOOLS = "{file}"')
    config = folder / "weaver.toml"
    config.write_text("\n".join(lines))
    return config


def first_search(config: Path) -> tuple[float, float, int]:
    """Wall and CPU milliseconds, and the number of processes that the gateway had started."""
    state = config.with_name("state")
    started = time.perf_counter()
    client = Client([str(WEAVER), "serve", "--config", str(config), "--state", str(state)])
    card = client.call("find_tools", query="archive an invoice")["content"][0]["text"]
    wall, cpu = time.perf_counter() - started, client.cpu_seconds()
    assert "archive_invoice" in card and "still starting" not in card, card
    tasks = Path(f"/proc/{client.process.pid}/task").iterdir()
    children = sum(len((task / "children").read_text().split()) for task in tasks)
    client.close()
    return wall * 1000, cpu * 1000, children


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=50)
    parser.add_argument("--tools", type=int, default=20, help="for each, beside the fixture's own")
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--semantic", action="store_true", help="load the model meanwhile")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        config = write_config(Path(folder), options.servers, options.tools, options.semantic)
        print(f"cold: {first_search(config)[0]:.0f} ms")
        walls, cpus, children = zip(
            *(first_search(config) for _ in range(options.runs)), strict=True
        )
    print(f"warm: median {statistics.median(walls):.0f} ms, worst {max(walls):.0f} ms (target 200)")
    print(f"      median CPU {statistics.median(cpus):.0f} ms, {max(children)} processes started")


if __name__ == "__main__":
    main()
