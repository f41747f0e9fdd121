"""Runs the cases in the file named by the first argument on ChainWeaver, and prints the results."""

import json
import logging
import sys
from collections.abc import Callable
from typing import Any

from chainweaver import FlowExecutor, FlowRegistry, Tool, flow_from_dict
from pydantic import BaseModel, ConfigDict


class Anything(BaseModel):
    model_config = ConfigDict(extra="allow")


class Number(BaseModel):
    n: int


def fail(_: Anything) -> dict[str, Any]:
    raise ValueError("boom")


def run(case: dict[str, Any]) -> dict[str, Any]:
    calls: list[str] = []
    registry = FlowRegistry()
    for flow in case["flows"]:
        registry.register_flow(flow_from_dict(flow))
    executor = FlowExecutor(registry)

    def add(name: str, model: type[BaseModel], function: Callable[[Any], dict[str, Any]]) -> None:
        def call(arguments: Any) -> dict[str, Any]:
            calls.append(name)
            return function(arguments)

        executor.register_tool(
            Tool(name=name, description=name, input_schema=model, output_schema=model, fn=call)
        )

    add("echo", Anything, lambda arguments: arguments.model_dump())
    add("inc", Number, lambda arguments: {"n": arguments.n + 1})
    add("fail", Anything, fail)
    try:
        result = executor.execute_flow("f", case["input"])
    except Exception as error:  # noqa: BLE001 (any raise is an outcome to compare)
        return {"raises": type(error).__name__, "tool_calls": calls}
    log = [
        {"tool_name": r.tool_name, "success": r.success, "skipped": r.skipped}
        for r in result.execution_log
    ]
    return {
        "success": result.success,
        "final_output": result.final_output,
        "log": log,
        "tool_calls": calls,
    }


logging.disable(logging.CRITICAL)
with open(sys.argv[1], encoding="utf-8") as cases:
    json.dump([run(case) for case in json.load(cases)], sys.stdout)
