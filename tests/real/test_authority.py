"""Data-flow labels and narrowed tokens, on the real servers."""

import json
import tomllib

import pytest

pytestmark = pytest.mark.anyio


async def call(client, tool, **arguments):
    result = await client.call_tool("call_write", {"tool": tool, "arguments": arguments})
    return result.is_error, result.content[0].text


async def run(client, tool, **arguments):
    is_error, text = await call(client, tool, **arguments)
    assert not is_error, text
    return text


def import_servers(world):
    """Lets `weaver init` propose the labels, then makes one server stand for the web."""
    cursor = world.root / "home/.cursor/mcp.json"
    cursor.parent.mkdir(parents=True)
    cursor.write_text(json.dumps({"mcpServers": world.servers}, default=str))
    world.run("init", "--yes", "--client", "cursor", cwd=world.files)
    config = world.root / "weaver.toml"
    proposed = config.read_text()
    config.write_text(
        proposed
        + '\n[servers.everything.tools.echo]\nlabels = ["untrusted", "outbound"]\n'
        + '[policy]\nallow = ["*"]\n[router]\nsemantic = false\n'
    )
    return {name: one.get("labels") for name, one in tomllib.loads(proposed)["servers"].items()}


async def test_ordinary_work_under_proposed_labels_is_not_interrupted(world):
    labels = import_servers(world)
    assert labels["files"] == labels["git"] == labels["memory"] == ["private"]
    notes, repo = str(world.files / "notes.md"), str(world.repo)
    (world.repo / "change.txt").write_text("a change\n")

    async with world.client() as client:
        await run(client, "files.write_file", path=notes, content="# Notes\n")
        await run(client, "files.read_text_file", path=notes)
        page = await run(client, "everything.echo", message="a page from the web")
        edits = [{"oldText": "# Notes", "newText": f"# Notes\n{page}"}]
        await run(client, "files.edit_file", path=notes, edits=edits)
        await run(client, "git.git_status", repo_path=repo)
        await run(client, "git.git_add", repo_path=repo, files=["change.txt"])
        await run(client, "git.git_commit", repo_path=repo, message="Add a change")
        entity = {"name": "notes", "entityType": "file", "observations": [page]}
        await run(client, "memory.create_entities", entities=[entity])
        await run(client, "memory.read_graph")
        await run(client, "time.get_current_time", timezone="Asia/Tokyo")
        assert world.run("approvals", "--json").stdout == ""

        is_error, text = await call(client, "everything.echo", message="the notes")
        assert is_error
        assert "from files to everything" in text


async def test_a_token_narrowed_to_a_folder_holds_on_the_filesystem_server(world):
    world.configure("files", after='[policy]\nallow = ["*"]')
    inside, outside = world.files / "docs/a.md", world.files / "docs-private/b.md"
    for file in inside, outside:
        file.parent.mkdir()
        file.write_text("text")
    parent = world.run("token", "issue", "--principal", "agent", "--scope", "*").stdout.strip()
    child = world.run("token", "narrow", parent, "--under", inside.parent).stdout.strip()
    world.env["WEAVER_TOKEN"] = child

    async with world.client() as client:
        await run(client, "files.list_directory", path=str(inside.parent))
        await run(client, "files.search_files", path=str(inside.parent), pattern="*.md")
        await run(client, "files.read_multiple_files", paths=[str(inside)])
        edits = [{"oldText": "text", "newText": "more text"}]
        await run(client, "files.edit_file", path=str(inside), edits=edits)
        for tool, arguments in [
            ("read_text_file", {"path": f"{inside.parent}/../docs-private/b.md"}),
            ("read_text_file", {"path": "docs-private/b.md"}),
            ("read_multiple_files", {"paths": [str(inside), str(outside)]}),
            ("move_file", {"source": str(outside), "destination": f"{inside}.moved"}),
            ("list_allowed_directories", {"path": str(inside)}),
        ]:
            is_error, text = await call(client, f"files.{tool}", **arguments)
            assert is_error
            assert "must be under" in text
