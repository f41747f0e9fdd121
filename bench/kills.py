"""Kills a gateway under load again and again, and checks that each call that ran is on record."""

import argparse
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from stdio_client import FIXTURE, WEAVER, Client

CALLS = 60
DECISIONS = """
    SELECT position, record ->> '$.event.metadata.arguments_bytes' FROM audit
    WHERE position > ? ORDER BY position
"""


def kill_one(config: Path, state: Path, name: str, chance: random.Random) -> None:
    """Each call's arguments have a length of their own, by which its decision is found."""
    client = Client([str(WEAVER), "serve", "--config", str(config), "--state", str(state)])
    for number in range(CALLS):
        arguments = {"to": name, "body": "y" * number}
        call = {"tool": chance.choice(["up.send_mail", "up.mirror"]), "arguments": arguments}
        client.send("tools/call", json.dumps({"name": "call_write", "arguments": call}))
        if number == 0 or chance.random() < 0.5:
            client.receive()
    time.sleep(chance.random() / 2000)
    client.process.kill()
    client.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    chance = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as folder:
        config, state, log = (Path(folder) / name for name in ("weaver.toml", "state", "ran"))
        config.write_text(
            f'[servers.up]\ncommand = "{FIXTURE}"\nenv = {{ FIXTURE_LOG = "{log}" }}\n'
            '[policy]\nallow = ["up.*"]\n[router]\nsemantic = false\n'
        )
        decided, position = set(), 0
        for kill in range(args.kills):
            kill_one(config, state, str(kill), chance)
            # Read-only, so that recovery is left to the next gateway.
            with closing(sqlite3.connect(f"file:{state}/weaver.db?mode=ro", uri=True)) as database:
                rows = database.execute(DECISIONS, [position]).fetchall()
            decided |= {(str(kill), size) for _, size in rows if size}
            position = rows[-1][0]
        ran = [json.loads(line)["arguments"] for line in log.read_text().splitlines()]
        keys = [(call["to"], len(json.dumps(call, separators=(",", ":")))) for call in ran]
        missing = [key for key in keys if key not in decided]
        print(
            f"{args.kills} kills, {args.kills * CALLS} calls sent, {len(decided)} decided, "
            f"{len(ran)} ran, {len(missing)} ran without a decision on record",
            flush=True,
        )
        verified = subprocess.run([WEAVER, "audit", "verify", "--state", state], check=False)
        sys.exit(1 if missing else verified.returncode)


if __name__ == "__main__":
    main()
