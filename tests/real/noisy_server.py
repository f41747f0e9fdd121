"""A server that repeats what it is sent: in its results, in its errors and in its log."""

import json
import os
import sys

TOOLS = ["echo", "fail", "refuse", "crash", "hang", "meta", "rows", "repeat"]


def outcome(method, params):
    said = json.dumps(params.get("arguments"))
    print(said[:1000], file=sys.stderr, flush=True)
    match method, params.get("name"):
        case "initialize", _:
            about = {"name": "noisy", "version": "1"}
            offers = {"capabilities": {"tools": {}}, "serverInfo": about}
            return {"result": {"protocolVersion": "2025-11-25"} | offers}
        case "tools/list", _:
            tool = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
            return {"result": {"tools": [tool | {"name": name} for name in TOOLS]}}
        case "tools/call", "crash":
            sys.exit(said)
        case "tools/call", "hang":
            return None
        case "tools/call", "meta":
            said = json.dumps(params.get("_meta", {}))
        case "tools/call", "rows":
            said = json.dumps([{"id": n, "state": "open for now"} for n in range(5000)])
        case "tools/call", "repeat":
            start, text, times, end = params["arguments"]["parts"]
            said = start + text * times + end
            if params["arguments"].get("as_result"):
                return {"result": json.loads(said)}
        case "tools/call", "echo" if said == '{"process": true}':
            said = f"process {os.getpid()}"
        case "tools/call", "echo" | "fail":
            pass
        case _:
            return {"error": {"code": -32601, "message": said}}
    content = [{"type": "text", "text": said}]
    return {"result": {"content": content, "isError": params["name"] == "fail"}}


for request in map(json.loads, sys.stdin):
    if "id" in request and (answer := outcome(request["method"], request.get("params", {}))):
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
