"""Kills running flows again and again, and checks that no run is lost and no write repeated."""

import argparse
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from stdio_client import FIXTURE, WEAVER, saying_yes

ITEMS = 40
STEPS = [
    {"id": "read", "tool": "up.echo", "for_each": "${names}", "args": {"text": "${item}"}},
    {
        "id": "sent",
        "tool": "up.send_mail",
        "for_each": "${read}",
        "args": {"to": "${item}", "body": ""},
    },
]


class Bench:
    def __init__(self, folder: Path, chance: random.Random) -> None:
        self.chance, self.log, self.flow = chance, folder / "calls", folder / "mail.flow.json"
        self.kills = self.decisions = 0
        self.flow.write_text(json.dumps({"steps": STEPS, "output": "${sent}"}))
        config = folder / "weaver.toml"
        config.write_text(
            f'[servers.up]\ncommand = "{FIXTURE}"\nenv = {{ FIXTURE_LOG = "{self.log}" }}\n'
            '[policy]\nallow = ["up.*"]\n[router]\nsemantic = false\n'
        )
        self.command = [str(WEAVER), "--config", str(config), "--state", str(folder / "state")]
        self.command += ["--json", "flow"]

    def ask(self, *args: str) -> list[Any]:
        done = subprocess.run([*self.command, *args], capture_output=True, check=False)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def calls(self) -> int:
        return self.log.read_bytes().count(b"\n")

    def mailed(self) -> list[str]:
        calls = [json.loads(line) for line in self.log.read_text().splitlines()]
        return [call["arguments"]["to"] for call in calls if call["name"] == "send_mail"]

    def kill(self, *args: str) -> None:
        """One kill in five comes at a random time after the start, the rest among the calls."""
        is_early = self.chance.random() < 0.2
        goal = self.calls() + (0 if is_early else self.chance.randint(1, 15))
        quiet = subprocess.DEVNULL
        with (
            saying_yes() as terminal,
            subprocess.Popen(
                [*self.command, *args], stdin=terminal, stdout=quiet, stderr=quiet
            ) as process,
        ):
            while self.calls() < goal and process.poll() is None:
                time.sleep(0.0001)
            time.sleep(self.chance.random() * (0.03 if is_early else 0.001))
            process.kill()
        self.kills += process.returncode < 0

    def one_run(self, number: int) -> None:
        self.log.write_text("")
        names = [f"run {number} item {item}" for item in range(ITEMS)]
        while len(self.ask("runs")) == number:
            assert not self.calls(), "a run that made calls was lost"
            self.kill("run", str(self.flow), "--input", json.dumps({"names": names}))
        while (run := self.ask("runs")[0])["status"] != "succeeded":
            assert run["status"] in ("interrupted", "needs_decision"), run
            decision = []
            if run["status"] == "needs_decision":
                # As a person would, look at what the server got.
                to = self.ask("resume", run["run_id"])[0]["waiting"][0]["arguments"]["to"]
                ran = to in self.mailed()
                decision = ["--done", json.dumps(f"sent to {to}")] if ran else ["--again"]
                self.decisions += 1
            self.kill("resume", run["run_id"], *decision)
        output = self.ask("resume", run["run_id"])[0]["final_output"]
        assert output == [f"sent to {name}" for name in names], output
        assert self.mailed() == names, "a write was lost or repeated"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench, runs = Bench(Path(folder), random.Random(args.seed)), 0
        while bench.kills < args.kills:
            bench.one_run(runs)
            runs += 1
    print(
        f"{bench.kills} kills in {runs} runs: none lost, and each of {runs * ITEMS} writes made "
        f"once. A person was asked about a write {bench.decisions} times."
    )


if __name__ == "__main__":
    main()
