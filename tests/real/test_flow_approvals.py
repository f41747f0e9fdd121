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


async def test_many_approvals_stay_within_a_stateless_clients_rounds(world):
    world.configure("files")

    async def accept(*_):
        return ElicitResult(action="accept", content={})

    args = {"path": f"{world.files}/${{item}}.txt", "content": "text"}
    step = {"tool": "files.write_file", "for_each": "${names}", "args": args}
    call = {"flow": {"steps": [step]}, "input": {"names": list(range(14))}}
    async with world.client(mode="2026-07-28", elicitation_callback=accept) as client:
        paused = await client.call_tool("call_write", call)
        approval = paused.meta["weaver/error"]["approval"]
        assert not (await client.call_tool("call_write", {"approval": approval})).is_error
    assert len(list(world.files.iterdir())) == 14
    assert sum(event["event_type"] == "capability_executed" for event in world.events()) == 14
