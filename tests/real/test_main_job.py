"""The official Python client, through the binary, on the real servers."""

import json
import re

import pytest
from mcp import types

pytestmark = pytest.mark.anyio

MODES = ["legacy", "2026-07-28"]


def text(result):
    return result.content[0].text


async def read(client, tool, **arguments):
    result = await client.call_tool("call_read", {"tool": tool, "arguments": arguments})
    assert not result.is_error, text(result)
    return result


async def write(client, tool, **arguments):
    return await client.call_tool("call_write", {"tool": tool, "arguments": arguments})


async def test_find_call_read_a_large_file_approve_and_audit(world):
    world.configure("files", "memory", "git", "time")
    lines = [f"line {n} of the handbook says something ordinary" for n in range(22_000)]
    lines[15_000] = "the needle is here"
    handbook = "\n".join(lines)
    assert len(handbook) > 1_000_000
    (world.files / "handbook.txt").write_text(handbook)

    async with world.client() as client:
        for query, tool, arguments, expected in [
            (
                "list the files in a directory",
                "files.list_directory",
                {"path": str(world.files)},
                "handbook",
            ),
            ("read the knowledge graph", "memory.read_graph", {}, "entities"),
            ("show the commit logs", "git.git_log", {"repo_path": str(world.repo)}, "First commit"),
            (
                "current time in a timezone",
                "time.get_current_time",
                {"timezone": "Asia/Tokyo"},
                "+09:00",
            ),
        ]:
            assert f"{tool}(" in text(await client.call_tool("find_tools", {"query": query}))
            assert expected in text(await read(client, tool, **arguments))

        digest = await read(client, "files.read_text_file", path=str(world.files / "handbook.txt"))
        (handle,) = digest.meta["weaver/frame"]["handle_refs"]
        assert len(text(digest)) < 6000 and handle in text(digest)
        found = await client.call_tool("expand", {"handle": handle, "grep": "needle"})
        assert "15001" in text(found) and "the needle is here" in text(found)
        pages, cursor = [], None
        while cursor or not pages:
            page = await client.call_tool("expand", {"handle": handle, "cursor": cursor})
            pages.append(text(page))
            cursor = page.meta["weaver/frame"].get("metadata", {}).get("cursor")
        assert "".join(pages) == handbook

        copy = world.files / "copy.txt"
        refused = await write(
            client, "files.write_file", path=str(copy), content={"$handle": handle}
        )
        assert refused.is_error and not copy.exists()
        approval = re.search(r"weaver approve (\w+)", text(refused))[1]
        world.run_on_terminal("approve", approval)
        assert not (await client.call_tool("call_write", {"approval": approval})).is_error
        assert copy.read_text() == handbook

    events = world.events()
    seen = {(event["event_type"], event.get("capability_id")) for event in events}
    assert seen >= {
        ("capability_executed", "memory.read_graph"),
        ("capability_executed", "git.git_log"),
        ("capability_executed", "time.get_current_time"),
        ("handle_created", "files.read_text_file"),
        ("handle_resolved", "files.read_text_file"),
        ("capability_denied", "files.write_file"),
        ("capability_authorized", "files.write_file"),
        ("capability_executed", "files.write_file"),
    }
    git_events = [event for event in events if event.get("capability_id") == "git.git_log"]
    assert all(event["metadata"]["routing_decision_id"] for event in git_events)


@pytest.mark.parametrize("mode", MODES)
async def test_the_client_asks_its_user(world, mode):
    world.configure("files")
    answers, questions = ["decline", "accept"], []

    async def ask(context, params):
        questions.append(params.message)
        return types.ElicitResult(action=answers.pop(0))

    note = world.files / "note.txt"
    async with world.client(mode=mode, elicitation_callback=ask) as client:
        assert (await write(client, "write_file", path=str(note), content="first")).is_error
        assert not note.exists()
        assert not (await write(client, "write_file", path=str(note), content="second")).is_error
    assert note.read_text() == "second"
    assert "files.write_file" in questions[1] and "second" in questions[1]


def config_files():
    password, token = 'Vq7"pL2\\xW9' + "$zk4T", "ghp" + "_" + "Zq81LmNo4RsTuVwXy7AbCdEfGh2J90aBcD3e"
    plain = "Hn4" + "tR8wQ2" + "mZ"
    url = f"postgres://app:{plain}%40x@db.internal:5432/app"
    key = "-----BEGIN {0}-----\n{1}\n{1}\n-----END {0}-----".format(
        "PRIVATE" + " KEY", "MIIEvQIBADANBgkq" * 4
    )
    indented = key.replace("\n", "\n  ")
    return [token, plain, "pL2", "MIIEvQ"], {
        ".env": f"GITHUB_TOKEN={token}\nDB_PASSWORD='{password}'\nDATABASE_URL={url}\nRETRIES=3\n",
        "app.json": json.dumps(
            {"password": password, "url": url, "private_key": key, "RETRIES": 3}, indent=2
        ),
        "app.yaml": f"db:\n  password: {plain}\nkey: |\n  {indented}\nRETRIES: 3\n",
        "app.py": f"API_KEY = {token!r}\npassword = {password!r}\ntoken = load_token()\nRETRIES = 3\n",
    }


async def test_config_files_survive_editing_across_a_restart(world):
    world.configure("files", before='policy.allow = ["files.*"]')
    secrets, files = config_files()
    masked = {}
    async with world.client() as client:
        for name, content in files.items():
            (world.files / name).write_text(content)
            result = await read(client, "read_text_file", path=str(world.files / name))
            assert not [secret for secret in secrets if secret in result.model_dump_json()]
            masked[name] = text(result)
    assert "token = load_token()" in masked["app.py"]

    async with world.client() as client:
        for name, content in files.items():
            path = world.files / name
            result = await write(client, "write_file", path=str(path), content=masked[name] + "\n")
            assert not result.is_error, text(result)
            assert path.read_text() == content + "\n"

            line = next(line for line in masked[name].splitlines() if "[[secret:" in line)
            original = content.splitlines()[masked[name].splitlines().index(line)]
            edits = [{"oldText": line, "newText": f"{line} "}]
            result = await write(client, "edit_file", path=str(path), edits=edits)
            assert not result.is_error, text(result)
            assert not [secret for secret in secrets if secret in result.model_dump_json()]
            assert path.read_text() == content.replace(original, f"{original} ", 1) + "\n"

    stored = b"".join(
        path.read_bytes() for path in (world.root / "state").rglob("*") if path.is_file()
    )
    assert not [secret for secret in secrets[:2] if secret.encode() in stored]
