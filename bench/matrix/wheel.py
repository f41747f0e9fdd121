"""The cells of the Python package. Its tools are Python functions, as its peers' are."""

import json
from typing import Any

import weaver

from matrix.case import Case, Rounds
from matrix.features import BUDGET, audit_answer


def echo(text: str) -> str:
    return text


def send_mail(to: str, body: str) -> str:
    return f"sent to {to}{body}"


TOOLS = [weaver.tool(echo, read_only=True, server="up"), weaver.tool(send_mail, server="up")]


def on_functions(case: Case) -> Any:
    return weaver.Gateway(TOOLS, config={"router": {"semantic": False}}, state=case.state)


def route(case: Case) -> Rounds:
    router = weaver.Router(case.json("tools.json"), semantic=False)
    for query in case.asks():
        with case.clock:
            found = router.route(query, limit=5).ids
        yield found


def route_cold(case: Case) -> Rounds:
    tools = case.json("tools.json")
    for query in case.asks():
        with case.clock:
            router = weaver.Router(tools, semantic=False)
            found = router.route(query, limit=5).ids
        del router
        yield found


def call(case: Case) -> Rounds:
    with weaver.Kernel(TOOLS, state=case.state) as kernel:
        for text in case.asks():
            with case.clock:
                said = kernel.call("up.echo", {"text": text}).text
            yield said


def mask(case: Case) -> Rounds:
    with weaver.Firewall() as firewall:
        for rows in map(json.loads, case.results()):
            with case.clock:
                text = firewall.filter(rows).text
            yield text


mask_digest = mask


def mask_text(case: Case) -> Rounds:
    with weaver.Firewall() as firewall:
        for result in case.results():
            with case.clock:
                text = firewall.redact(result)
            yield text


def expand(case: Case) -> Rounds:
    with weaver.Firewall() as firewall:
        handle = firewall.filter(case.json("result.json")).handles[0]
        for customer in case.asks():
            with case.clock:
                text = firewall.expand(handle, where=f"customer == '{customer}'").text
            yield text


def context(case: Case) -> Rounds:
    events = [json.loads(line) for line in case.text("events.jsonl").splitlines()]
    with weaver.Firewall() as firewall:
        read = None
        while True:
            with case.clock:
                if read is None or case.feature == "context-cold":
                    read = weaver.Context(firewall)
                    read.add(*events)
                prompt = read.compile(BUDGET)["prompt"]
            yield prompt


context_cold = context


def flow(case: Case) -> Rounds:
    document = case.json("flow.json")
    with on_functions(case) as gateway:
        for word in case.asks():
            with case.clock:
                output = gateway.run_flow(document, {"s0": word}).output
            yield output


def flow_alone(case: Case) -> Rounds:
    checked = weaver.Flow(case.json("flow.json"), TOOLS)
    for word in case.asks():
        with case.clock:
            output = checked.run({"s0": word}).output
        yield output


def resume(case: Case) -> Rounds:
    with on_functions(case) as gateway:
        for word in case.asks():
            try:
                gateway.run_flow(case.json("flow.json"), {"s0": word})
            except weaver.NeedsApproval as waiting:
                gateway.approve(waiting.approval.id)
                with case.clock:
                    output = gateway.resume_flow(waiting.run.id).output
                yield output
            else:
                raise AssertionError("the write did not wait")


def audit_query(case: Case) -> Rounds:
    with weaver.Kernel(state=case.state) as kernel:
        for tool in case.asks():
            with case.clock:
                events = list(kernel.audit(tool=tool))
            yield audit_answer([event["capability_id"] for event in events])


def start(case: Case) -> Rounds:
    for query in case.asks():
        with case.clock:
            gateway = weaver.Gateway(config=case.config, state=case.state)
            found = gateway.find(query).ids
        gateway.close()
        yield found


openapi = start
