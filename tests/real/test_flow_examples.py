"""The flows in examples/flows on real servers, against doing each job call by call.

Call by call, the model is taken to be perfect: it makes every call that it can in one turn, and
batches where a tool allows. Tokens are those of the calls and their results, each counted once.
`pytest -s` prints the counts.
"""

import json
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.anyio

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/flows"


class Model:
    """Makes calls in turns, and keeps all that it wrote and read."""

    def __init__(self, world, client):
        self.world, self.client, self.turns, self.calls, self.texts = world, client, 0, 0, []

    async def turn(self, *calls):
        self.turns += 1
        return [await self.call(*call) for call in calls]

    async def call(self, how, tool, arguments):
        request = {"tool": tool, "arguments": arguments}
        result = await self.client.call_tool(f"call_{how}", request)
        assert not result.is_error, result.content
        self.calls += 1
        self.texts += [json.dumps(request), *(block.text for block in result.content)]
        return result.content[0].text

    def tokens(self):
        event = json.dumps({"id": "all", "kind": "user", "text": "\n".join(self.texts)})
        build = ["context", "build", "--events", "-", "--budget", "1000000", "--json"]
        return json.loads(self.world.run(*build, input=event).stdout)["tokens"]


def configure(world, *servers):
    world.configure(
        *servers,
        before=f"flows = {json.dumps(str(EXAMPLES))}",
        after='[policy]\nallow = ["memory.create_entities"]\n'
        'share = [{ from = "files", to = "memory" }]' * ("memory" in servers),
    )


def compare(name, flow, by_hand):
    ours, theirs = flow.tokens(), by_hand.tokens()
    print(
        f"\n| {name} | {flow.turns} turn, {ours} tokens "
        f"| {by_hand.turns} turns, {by_hand.calls} calls, {theirs} tokens |"
    )
    assert flow.turns <= by_hand.turns and ours < theirs / 2


def make_history(world):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for number in range(20):
        commit = ["commit", "-q", "--allow-empty", "-m", f"Make change {number}"]
        subprocess.run([*git, *commit], cwd=world.repo, check=True, env=world.env)


async def test_repo_report(world):
    configure(world, "git", "time")
    make_history(world)
    repo = {"repo_path": str(world.repo)}
    async with world.client() as client:
        flow, by_hand = Model(world, client), Model(world, client)
        [report] = await flow.turn(("read", "flow.repo_report", {"repo": str(world.repo)}))
        _, status, _, _ = await by_hand.turn(
            ("read", "time.get_current_time", {"timezone": "UTC"}),
            ("read", "git.git_status", repo),
            ("read", "git.git_branch", repo | {"branch_type": "local"}),
            ("read", "git.git_log", repo | {"max_count": 20}),
        )
    assert json.loads(report)["status"] == status
    assert all(f"Make change {number}" in report for number in range(20))
    compare("repo_report", flow, by_hand)


async def test_open_tasks(world):
    configure(world, "files")
    for note in range(12):
        lines = [f"Point {n} of meeting {note} was discussed and settled." for n in range(15)]
        lines += [f"TODO: follow up on meeting {note}"] * (note % 4 == 0)
        (world.files / f"meeting-{note}.md").write_text("\n".join(lines))
    async with world.client() as client:
        flow, by_hand = Model(world, client), Model(world, client)
        [tasks] = await flow.turn(("read", "flow.open_tasks", {"folder": str(world.files)}))
        [tree] = await by_hand.turn(("read", "files.directory_tree", {"path": str(world.files)}))
        paths = [str(world.files / entry["name"]) for entry in json.loads(tree)]
        [texts] = await by_hand.turn(("read", "files.read_multiple_files", {"paths": paths}))
    assert {task["name"] for task in json.loads(tasks)} == {f"meeting-{n}.md" for n in (0, 4, 8)}
    assert tasks.count("TODO") == texts.count("TODO") == 3
    compare("open_tasks", flow, by_hand)


async def test_remember_customers(world):
    configure(world, "files", "memory", "time")
    plans, file = ["team", "solo", "free", "trial"], world.files / "customers.json"
    customers = [
        {"name": f"Customer {n}", "email": f"office{n}@wikimedia.org", "plan": plans[n % 4]}
        for n in range(40)
    ]
    file.write_text(json.dumps(customers))
    memory = world.root / "memory.jsonl"

    def remembered():
        entities = [json.loads(line) for line in memory.read_text().splitlines()]
        memory.unlink()
        return [(entity["name"], entity["observations"][0]) for entity in entities]

    expected = [(one["name"], f"Writes from {one['email']}") for one in customers[::4]]
    async with world.client() as client:
        flow, by_hand = Model(world, client), Model(world, client)
        await flow.turn(("write", "flow.remember_customers", {"file": str(file), "plan": "team"}))
        assert remembered() == expected
        listed, now = await by_hand.turn(
            ("read", "files.read_text_file", {"path": str(file)}),
            ("read", "time.get_current_time", {"timezone": "UTC"}),
        )
        added = f"Added {json.loads(now)['datetime']}"
        entities = [
            {
                "name": one["name"],
                "entityType": "customer",
                "observations": [f"Writes from {one['email']}", added],
            }
            for one in json.loads(listed)
            if one["plan"] == "team"
        ]
        await by_hand.turn(("write", "memory.create_entities", {"entities": entities}))
        assert remembered() == expected
    assert not any("@" in text for text in flow.texts)
    compare("remember_customers", flow, by_hand)
