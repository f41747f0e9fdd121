"""The cells of the peers that are Python libraries. Each imports its own, as no Python has all."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from inputs import Json

from matrix.case import Case, Cell, Rounds
from matrix.features import BUDGET, EVENTS_A_CALL, SOUGHT_CALLS, audit_answer, verify_answer

Search = Callable[[str], object]


def searching(case: Case, index: Callable[[list[Json]], Search]) -> Rounds:
    tools, search = case.json("tools.json"), None
    for query in case.asks():
        with case.clock:
            if search is None or case.feature == "route-cold":
                search = index(tools)
            found = search(query)
        yield found


def bm25s_route(case: Case) -> Rounds:
    import bm25s
    import Stemmer

    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}

    def text(tool: Json) -> str:
        """What Weaver indexes too."""
        fields = tool["inputSchema"]["properties"].items()
        notes = [f"{name} {field['description']}" for name, field in fields]
        return " ".join([tool["name"], tool["description"], *notes]).replace("_", " ")

    def index(tools: list[Json]) -> Search:
        ranker = bm25s.BM25()
        ranker.index(bm25s.tokenize([text(tool) for tool in tools], **options), show_progress=False)

        def search(query: str) -> object:
            words = bm25s.tokenize(query, return_ids=False, **options)
            ranks = ranker.retrieve(words, k=5, show_progress=False).documents[0]
            return [tools[rank]["name"] for rank in ranks]

        return search

    return searching(case, index)


def fastmcp_openapi(case: Case) -> Rounds:
    from fastmcp import FastMCP

    while True:
        with case.clock:
            tools = asyncio.run(FastMCP.from_openapi(case.json("openapi.json")).list_tools())
        yield [tool.name for tool in tools]


def contextweaver_route(case: Case) -> Rounds:
    from contextweaver.routing.router import Router
    from contextweaver.routing.tree import TreeBuilder
    from contextweaver.types import SelectableItem

    def index(tools: list[Json]) -> Search:
        items = [SelectableItem(it["name"], "tool", it["name"], it["description"]) for it in tools]
        router = Router(TreeBuilder().build(items), items=items, top_k=5)
        return lambda query: router.route(query).candidate_ids

    return searching(case, index)


def contextweaver_context(case: Case) -> Rounds:
    from contextweaver.context.manager import ContextManager
    from contextweaver.types import ContextItem, ItemKind, Phase

    kinds = {"user": "user_turn", "assistant": "agent_msg"}
    events, read = [json.loads(line) for line in case.text("events.jsonl").splitlines()], None
    for question in case.asks():
        with case.clock:
            if read is None or case.feature == "context-cold":
                read = ContextManager()
                for it in events:
                    kind = ItemKind(kinds.get(it["kind"], it["kind"]))
                    read.ingest(
                        ContextItem(it["id"], kind, it["text"], parent_id=it.get("parent_id"))
                    )
            pack = read.build_sync(phase=Phase.answer, query=question, budget_tokens=BUDGET)
        yield pack.prompt


def kernel_caller(log: Path) -> Callable[[str, str], Any]:
    import weaver_kernel as peer

    registry, driver, tools = peer.CapabilityRegistry(), peer.InMemoryDriver(), ["echo", "mirror"]
    for name in tools:
        registry.register(peer.Capability(f"up.{name}", name, "Repeats", peer.SafetyClass.READ))
        driver.register_handler(f"up.{name}", lambda call: call.args["text"])
    store = peer.SQLiteTraceStore(log)
    # As in Weaver, a read does not wait for the disk. By default it would, and be far slower.
    store._conn.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
    kernel = peer.Kernel(
        registry,
        policy=peer.DefaultPolicyEngine(rate_limits=dict.fromkeys(peer.SafetyClass, (10**9, 1e-3))),
        router=peer.StaticRouter(routes={f"up.{name}": ["memory"] for name in tools}),
        trace_store=store,
    )
    kernel.register_driver(driver)
    principal = peer.Principal(principal_id="agent", roles=["reader"])

    def call(tool: str, text: str) -> Any:
        # The grant is where it applies its policy, as Weaver does on every call.
        token = kernel.get_token(peer.CapabilityRequest(tool, "go"), principal, justification="")
        # It never waits, so it is run without the cost of a loop.
        try:
            kernel.invoke(token, principal=principal, args={"text": text}).send(None)
        except StopIteration as done:
            return done.value
        raise AssertionError("the call waited")

    return call


def kernel_call(case: Case) -> Rounds:
    call = kernel_caller(case.folder / "audit.db")
    for text in case.asks():
        with case.clock:
            frame = call("up.echo", text)
        yield frame.facts


def kernel_mask(case: Case) -> Rounds:
    from weaver_kernel import Firewall, RawResult

    firewall, caller = Firewall(), {"action_id": "a", "principal_id": "p", "principal_roles": []}
    mode = "table" if case.feature == "mask" else "summary"
    for rows in map(json.loads, case.results()):
        with case.clock:
            frame = firewall.transform(RawResult("up.rows", rows), **caller, response_mode=mode)
        yield frame


def kernel_mask_text(case: Case) -> Rounds:
    from weaver_kernel.firewall.redaction import redact

    for result in case.results():
        with case.clock:
            text = redact(result)[0]
        yield text


def kernel_expand(case: Case) -> Rounds:
    from weaver_kernel import HandleStore

    store = HandleStore()
    handle = store.store("up.rows", case.json("result.json"))
    for customer in case.asks():
        with case.clock:
            frame = store.expand(handle, query={"filter": {"customer": customer}})
        yield frame.table_preview


def kernel_log(case: Case) -> Path:
    """A log of as many calls as Weaver's, filled once for all the cells that read it."""
    log = case.inputs.with_name(f"weaver-kernel-{case.size}.db")
    if not log.exists():
        call = kernel_caller(log)
        for number in range(case.size):
            call("up.echo" if number % (case.size // SOUGHT_CALLS) else "up.mirror", "x")
    return log


def kernel_audit_query(case: Case) -> Rounds:
    from weaver_kernel import SQLiteTraceStore, TraceQuery

    store = SQLiteTraceStore(kernel_log(case))
    for tool in case.asks():
        with case.clock:
            traces = store.query(TraceQuery(capability_id=tool))
        yield audit_answer([trace.capability_id for trace in traces], events_a_call=1)


def kernel_audit_verify(case: Case) -> Rounds:
    from weaver_kernel import SQLiteTraceStore

    store = SQLiteTraceStore(kernel_log(case))
    while True:
        with case.clock:
            report = store.verify_chain()
        yield verify_answer(report.ok, report.records_checked * EVENTS_A_CALL, case.size)


def kernel_command(case: Case) -> Rounds:
    is_query = case.feature == "audit-query"
    words = ["list", "--capability", case.turns[0].ask] if is_query else ["verify"]
    program = Path(sys.executable).with_name("weaver-kernel")
    command = [str(program), "audit", *words, "--json", "--store", str(kernel_log(case))]
    while True:
        with case.clock:
            output = subprocess.check_output(command)
        found = json.loads(output)
        if is_query:
            yield audit_answer([trace["capability_id"] for trace in found], events_a_call=1)
        else:
            yield verify_answer(found["ok"], found["records_checked"] * EVENTS_A_CALL, case.size)


def chainweaver_executor(case: Case, mail: Callable[[Any], Json] | None = None) -> Any:
    """The chain of `inputs.chain`. With `mail` it ends in that tool, and keeps checkpoints."""
    import chainweaver as peer
    from pydantic import create_model

    tools: dict[str, Callable[[Any], Json]] = {"echo": lambda given: {"text": f"{given.text}."}}
    names = ["echo"] * case.size
    if mail:
        tools["mail"] = mail
        names.append("mail")
    steps = [peer.FlowStep(tool_name=name, input_mapping={"text": "text"}) for name in names]
    model, registry = create_model("Text", text=(str, ...)), peer.FlowRegistry()
    registry.register_flow(
        peer.Flow(name="chain", description="Dots", steps=steps, on_context_collision="overwrite")
    )
    checkpointer = peer.FileCheckpointer(case.folder / "checkpoints") if mail else None
    executor = peer.FlowExecutor(registry, checkpointer=checkpointer)
    for name, function in tools.items():
        executor.register_tool(
            peer.Tool(
                name=name, description=name, fn=function, input_schema=model, output_schema=model
            )
        )
    return executor


def chainweaver_flow(case: Case) -> Rounds:
    executor = chainweaver_executor(case)
    for word in case.asks():
        with case.clock:
            run = executor.execute_flow("chain", {"text": word})
        yield run.final_output


def chainweaver_resume(case: Case) -> Rounds:
    """Its last step fails at first, which leaves a checkpoint."""
    is_approved = False

    def mail(given: Any) -> Json:
        assert is_approved
        return {"text": f"sent to {given.text}"}

    executor = chainweaver_executor(case, mail)
    for word in case.asks():
        is_approved = False
        stopped = executor.execute_flow("chain", {"text": word})
        is_approved = True
        with case.clock:
            run = executor.resume_flow(stopped.trace_id)
        yield run.final_output


CELLS: dict[str, dict[str, Cell]] = {
    "bm25s": dict.fromkeys(["route", "route-cold"], bm25s_route),
    "fastmcp": {"openapi": fastmcp_openapi},
    "contextweaver": {
        "route": contextweaver_route,
        "route-cold": contextweaver_route,
        "context": contextweaver_context,
        "context-cold": contextweaver_context,
    },
    "kernel": {
        "call": kernel_call,
        "mask": kernel_mask,
        "mask-digest": kernel_mask,
        "mask-text": kernel_mask_text,
        "expand": kernel_expand,
        "audit-query": kernel_audit_query,
        "audit-verify": kernel_audit_verify,
    },
    "kernel_command": dict.fromkeys(["audit-query", "audit-verify"], kernel_command),
    "chainweaver": {
        "flow": chainweaver_flow,
        "flow-alone": chainweaver_flow,
        "resume": chainweaver_resume,
    },
}


def cell(peer: str, feature: str) -> Cell:
    return CELLS[peer][feature]
