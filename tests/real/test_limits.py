"""Input past each stated limit is refused, with its cause, by a process that has little memory."""

import json

import pytest
from capping import API, CEDAR, EVENTS, ROUTE, RULE, SERVER, capped, handle, repeat

ENDLESS = "/dev/zero"
DEEP = "[" * 100_000 + "]" * 100_000
ALIASES = "a0: &a0 [1, 1]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)
)
ISSUE = ["token", "issue", "--principal", "ada", "--ttl", "1h"]
STEP = {"id": "a", "tool": "s.echo"}


@pytest.fixture
def world(world):
    world.configure(before=SERVER)
    return world


@pytest.mark.parametrize(
    ("words", "args"),
    [
        ("ten years", [*ISSUE[:-1], "11y", "--scope", "*"]),
        ("1024 bytes", [*ISSUE, "--scope", "a" * 1025]),
        ("8 braces", [*ISSUE, "--scope", "{a,b}" * 9]),
        ("64 KiB", [*ISSUE, *(f"--scope=s.{n}{'a' * 999}" for n in range(80))]),
        ("at most 20", [*ROUTE, *["a"] * 21]),
        ("at most 65536", [*ROUTE, "ab " * 30_000]),
        ("over 4 MB", [*ROUTE, "--batch"]),
        ("over 128 MB", [*ROUTE, "a", "--catalog", ENDLESS]),
        ("over 128 MB", [*EVENTS, ENDLESS]),
        ("over 128 MB", [*EVENTS, "-"]),
        ("over 128 MB", ["call", "s.echo", "--args", "-"]),
        ("over 128 MB", ["flow", "check", ENDLESS]),
        ("over 128 MB", ["tools", "list", "--config", ENDLESS]),
        ("128 deep", ["call", "s.echo", "--args", '{"a":' + "[" * 200]),
        ("32 layers", repeat("", "%" + "25" * 60 + "41 ", 1000, "")),
    ],
    ids=lambda it: it if isinstance(it, str) else it[0],
)
def test_a_command_line_or_its_stdin(world, words, args):
    assert words in capped(world, *args, stdin=ENDLESS)


WIDE = {"name": "q", "in": "query", "schema": {"enum": [f"v{n}" for n in range(200_000)]}}
CONFIGURED = {
    "less deeply": ("x = " + DEEP, ""),
    "8 braces": (f'read_only = ["{"{a,b}" * 40}"]', ""),
    "over 4 MiB": (CEDAR, " " * (5 << 20)),
    "split the rule": (CEDAR, RULE.format("true && " * 50_000 + "true")),
    "document is over 128 MB": (API.format(ENDLESS), ""),
    "recursion limit": (API.format("file"), "openapi: 3.0.0\nx: " + DEEP),
    "budget": (API.format("file"), "openapi: 3.0.0\n" + ALIASES),
    "schema is over 1 MB": (
        API.format("file"),
        json.dumps({"openapi": "3.0.0", "paths": {"/a": {"get": {"parameters": [WIDE]}}}}),
    ),
}


@pytest.mark.parametrize("words", CONFIGURED)
def test_a_configuration_and_its_files(world, words):
    more, file = CONFIGURED[words]
    world.configure(before=SERVER + more)
    (world.root / "file").write_text(file)
    assert words in capped(world, "tools", "list")


def doubling(seed):
    steps = [{"id": f"a{n}", "transform": {"from": [f"${{a{n - 1}}}"] * 2}} for n in range(1, 40)]
    return {"steps": [{"id": "a0", "transform": {"from": [seed]}}, *steps], "output": 1}


FLOWS = {
    "longer than 5242880": lambda: "#" * 6_000_000,
    "over 500000 values": lambda: ALIASES,
    "deeper than 64": lambda: '{"output": ' + DEEP + "}",
    "more than 20000 steps": lambda: {"steps": [STEP | {"id": f"a{n}"} for n in range(20_001)]},
    "at most 100 times": lambda: {"steps": [STEP | {"retry": {"max_retries": 101}}]},
    "more than 100000 items": lambda: {"steps": [STEP | {"for_each": [1] * 100_001}]},
    "more than 200000 steps": lambda: {
        "steps": [
            {"id": f"a{n}", "for_each": [1] * 70_000, "transform": {"from": [1]}} for n in range(3)
        ]
    },
    "more than 536870912 bytes": lambda: doubling("x" * 1000),
}


@pytest.mark.parametrize("words", FLOWS)
def test_a_flow(world, words):
    flow = FLOWS[words]()
    (world.root / "a.flow.yaml").write_text(flow if isinstance(flow, str) else json.dumps(flow))
    assert words in capped(world, "flow", "run", "a.flow.yaml")


def test_sub_flows(world):
    world.configure(before='flows = "files"\n' + SERVER)
    for n in range(13):
        step = {"id": "a", "flow": f"f{n + 1}", "args": {}} if n < 12 else STEP
        (world.files / f"f{n}.flow.json").write_text(json.dumps({"steps": [step]}))
    assert "than 10" in capped(world, "flow", "run", "files/f0.flow.json")


def test_a_tokens_ancestors(world):
    token = capped(world, *ISSUE, "--scope", "*")
    for _ in range(15):
        token = world.run("token", "narrow", token.strip(), "--scope", "*").stdout
    assert "15 ancestors" in capped(world, "token", "narrow", token.strip(), "--scope", "*")


def test_the_paths_of_a_call(world):
    world.configure(before=SERVER + CEDAR)
    (world.root / "file").write_text(RULE.format('context.path like "/etc/*"'))
    paths = json.dumps({"paths": [f"/srv/{n}" for n in range(1001)]})
    assert "1000" in capped(world, "call", "s.echo", "--args", paths).replace(",", "")


def test_a_result(world):
    world.configure(before=SERVER + '[firewall]\nmax_result = "1MB"')
    assert "over the limit" in capped(world, *repeat("", "ab ", 20_000_000, ""))


def test_handles_in_a_call(world):
    arguments = json.dumps({"all": [{"$handle": handle(world, "", "word ", 400_000, "")}] * 2000})
    assert "512" in capped(world, "call", "s.echo", "--args", arguments)


def test_a_query(world):
    rows = handle(world, "[", '{"a": 1, "b": [1]},', 3000, '{"a": ' + "9" * 1001 + "}]")
    wide = handle(world, '[{"b": [', '"some words",', 200_000, "1]}, {}]")
    for words, *args in [
        ("over 32768 bytes", rows, "--where", "a == 1 or " * 4000 + "a == 2"),
        ("over 256 items", rows, "--fields", ",".join("a" * 257)),
        ("costs too much", rows, "--path", "$" + f"[{','.join('*' * 200)}]" * 2),
        ("1,000 digits", rows, "--aggregate", "sum(a)"),
        ("too large", rows, "--grep", "((a{1000}){1000}){1000}"),
        ("too large to test whole", wide, "--where", "b == [1]"),
    ]:
        assert words in capped(world, "expand", *args)


def test_requests_on_stdio_and_the_next_is_answered(world):
    ping = '{{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {{"a": {}}}}}\n'
    values = ['"' + "a" * (65 << 20) + '"', DEEP, "[" + "1," * 20_000_000 + "1]", "1"]
    (world.root / "requests").write_text("".join(map(ping.format, values)))
    said = capped(world, "serve", stdin=world.root / "requests")
    for words in ["64 MB", "recursion limit", "2,000,000 values", '"result":{}']:
        assert words in said
