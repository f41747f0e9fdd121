"""Pins and snapshots of the real servers."""

import json


def test_real_servers_are_stable_and_a_new_default_is_held(world):
    world.servers["time"]["args"] = ["--local-timezone", "Europe/Oslo"]
    world.configure(*world.servers)
    snapshot = world.root / "tools.json"
    world.run("tools", "snapshot", snapshot)
    assert len(json.loads(snapshot.read_text())["tools"]) > 40
    assert not any(json.loads(world.run("tools", "diff", snapshot, "--json").stdout).values())

    # The server writes its zone into the descriptions of its parameters.
    world.servers["time"]["args"] = ["--local-timezone", "Asia/Tokyo"]
    world.configure("time")
    call = ["call", "time.get_current_time", "--args", '{"timezone": "UTC"}']
    refusal = world.run(*call, check=False).stderr
    assert "is held" in refusal and "Tokyo" not in refusal
    assert "Asia/Tokyo" in world.run("tools", "diff", snapshot, check=False).stdout
    assert "Asia/Tokyo" in world.run_on_terminal("tools", "accept").stderr
    world.run(*call)
    world.run("audit", "verify")
