"""A flow that needs several approvals, with the official client in each revision."""

import pytest
from mcp.types import ElicitResult

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_each_approval_of_a_flow_is_asked_in_turn(world, mode):
    world.configure("files")
    answers, asked = ["accept", "accept", "decline"], []

    async def answer(_, params):
        asked.append(params.message)
        return ElicitResult(action=answers[len(asked) - 1], content={})

    args = {"path": f"{world.files}/${{item}}.txt", "content": "text"}
    flow = {
        "steps": [{"id": "w", "tool": "files.write_file", "for_each": "${names}", "args": args}]
    }
    names = ["a", "b", "c", "d"]
    async with world.client(mode=mode, elicitation_callback=answer) as client:
        result = await client.call_tool("call_write", {"flow": flow, "input": {"names": names}})
    assert result.is_error and "rejected" in result.content[0].text
    assert "w (2 items)" in result.content[0].text
    assert [f"{name}.txt" in message for name, message in zip("abc", asked, strict=True)] == [
        True
    ] * 3
    assert sorted(path.name for path in world.files.iterdir()) == ["a.txt", "b.txt"]
    assert sum(event["event_type"] == "flow_started" for event in world.events()) == 1
