"""An MCP server on stdio with every feature of the protocol, under the names that the official
conformance runner expects.

Its first argument says what it speaks: `handshake`, `stateless` or `both`, or a handshake server
that answers `server/discover` badly (`vague`, `invalid`, `silent`, `exits`). Its second names a
file that gets each message that it receives.
"""

import base64
import json
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
KEY = "io.modelcontextprotocol/"
MODE, LOG = sys.argv[1], sys.argv[2]
MEDIA = base64.b64encode(b"\x89PNG\r\n\x1a\n\x00\x00\x00\x00").decode()
IMAGE = {"type": "image", "data": MEDIA, "mimeType": "image/png"}
WATCHED = "test://watched-resource"

writing = threading.Lock()
waiting: dict[str, "queue.Queue[Json]"] = {}
listens: dict[Any, Json] = {}
subscribed: set[str] = set()
declared: Json = {}


class Refused(Exception):
    def __init__(self, code: int, message: str, data: Any = None) -> None:
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


class InputRequired(Exception):
    pass


def send(**message: Any) -> None:
    with writing:
        print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def text(said: Any) -> Json:
    return {"type": "text", "text": said if isinstance(said, str) else json.dumps(said)}


def embedded(uri: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "In."}}


def form(message: str, **properties: Json) -> Json:
    schema = {"type": "object", "properties": properties or {"name": {"type": "string"}}}
    return {
        "method": "elicitation/create",
        "params": {"message": message, "requestedSchema": schema},
    }


def sample(prompt: str) -> Json:
    messages = [{"role": "user", "content": text(prompt)}]
    return {"method": "sampling/createMessage", "params": {"messages": messages, "maxTokens": 100}}


ROOTS = {"method": "roots/list", "params": {}}
NEEDS = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling"}


class Request:
    def __init__(self, params: Json) -> None:
        self.params, self.meta = params, params.get("_meta", {})
        self.arguments: Json = params.get("arguments", {})
        self.is_stateless = KEY + "protocolVersion" in self.meta
        self.capabilities = self.meta.get(KEY + "clientCapabilities", declared)
        self.answers: Json = json.loads(params.get("requestState", "{}"))
        self.answers |= params.get("inputResponses", {})

    def ask(self, **questions: Json) -> Json:
        """The client's answers, by whichever way its revision has."""
        needs = {NEEDS.get(each["method"], "roots"): {} for each in questions.values()}
        if not needs.keys() <= self.capabilities.keys():
            raise Refused(-32021, "A capability is missing", {"requiredCapabilities": needs})
        if self.is_stateless and not questions.keys() <= self.answers.keys():
            state = json.dumps(self.answers)
            raise InputRequired({"inputRequests": questions, "requestState": state})
        for key in [] if self.is_stateless else questions:
            name = os.urandom(8).hex()
            waiting[name] = queue.Queue()
            send(id=name, **questions[key])
            answer = waiting[name].get()
            if "error" in answer:
                raise Refused(-32603, answer["error"]["message"])
            self.answers[key] = answer["result"]
        return self.answers

    def report(self, said: str = "Working") -> str:
        for done in (0, 50, 100):
            if "progressToken" in self.meta:
                progress = {"progress": done, "total": 100, "message": said}
                token = {"progressToken": self.meta["progressToken"]}
                send(method="notifications/progress", params=progress | token)
            if not self.is_stateless or KEY + "logLevel" in self.meta:
                send(method="notifications/message", params={"level": "info", "data": said})
            time.sleep(0.05)
        return "Done."


def announce(method: str, wanted: Callable[[Json], Any], params: Json, is_due: bool = True) -> str:
    for name, notifications in list(listens.items()):
        if wanted(notifications):
            send(method=method, params=params | {"_meta": {KEY + "subscriptionId": name}})
    if is_due and not listens:
        send(method=method, params=params)
    return "Announced."


def grow(kind: str, entries: dict[str, Any]) -> str:
    entries[f"added_{len(entries)}"] = lambda _: "Added."
    return announce(
        f"notifications/{kind}/list_changed", lambda it: it.get(f"{kind}ListChanged"), {}
    )


def touch(_: Request) -> str:
    def wanted(notifications: Json) -> bool:
        return WATCHED in notifications.get("resourceSubscriptions", [])

    return announce(
        "notifications/resources/updated", wanted, {"uri": WATCHED}, WATCHED in subscribed
    )


def read_file(request: Request) -> str:
    with open(request.arguments["path"]) as file:
        return file.read()


def titled(*values: str) -> list[Json]:
    return [{"const": value, "title": value.title()} for value in values]


CHOICES = ["option1", "option2", "option3"]
DEFAULTS = form(
    "Check these.",
    name={"type": "string", "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
ENUMS = form(
    "Choose.",
    untitledSingle={"type": "string", "enum": CHOICES},
    titledSingle={"type": "string", "oneOf": titled("value1", "value2")},
    legacyEnum={"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
    untitledMulti={"type": "array", "items": {"type": "string", "enum": CHOICES}},
    titledMulti={"type": "array", "items": {"anyOf": titled("value1", "value2")}},
)
ASKING = "test_input_required_result_"

# Each gives a whole result if it has `content`, a list of blocks, or else something to say.
TOOLS: dict[str, Callable[[Request], Any]] = {
    "test_simple_text": lambda _: "Some text.",
    "test_image_content": lambda _: [IMAGE],
    "test_audio_content": lambda _: [{"type": "audio", "data": MEDIA, "mimeType": "audio/wav"}],
    "test_embedded_resource": lambda _: [embedded("test://embedded")],
    "test_multiple_content_types": lambda _: [text("Three."), IMAGE, embedded("test://mixed")],
    "test_error_handling": lambda _: {"content": [text("It failed.")], "isError": True},
    "test_tool_with_logging": Request.report,
    "test_tool_with_progress": Request.report,
    "test_logging_tool": Request.report,
    "test_sampling": lambda it: it.ask(reply=sample(it.arguments["prompt"])),
    "test_elicitation": lambda it: it.ask(reply=form(it.arguments["message"])),
    "test_elicitation_sep1034_defaults": lambda it: it.ask(reply=DEFAULTS),
    "test_elicitation_sep1330_enums": lambda it: it.ask(reply=ENUMS),
    "test_missing_capability": lambda it: it.ask(reply=sample("Speak.")),
    "test_streaming_elicitation": lambda it: it.ask(reply=form("Who?")),
    "test_trigger_tool_change": lambda _: grow("tools", TOOLS),
    "test_trigger_prompt_change": lambda _: grow("prompts", PROMPTS),
    ASKING + "elicitation": lambda it: it.ask(user_name=form("Who?")),
    ASKING + "sampling": lambda it: it.ask(capital_question=sample("Which capital?")),
    ASKING + "list_roots": lambda it: it.ask(client_roots=ROOTS),
    ASKING + "request_state": lambda it: it.ask(confirm=form("Sure?")) and "state-ok",
    ASKING + "tampered_state": lambda it: it.ask(confirm=form("Sure?")),
    ASKING + "multiple_inputs": lambda it: it.ask(who=form("Who?"), hi=sample("Hi"), at=ROOTS),
    ASKING + "multi_round": lambda it: it.ask(step1=form("Who?")) and it.ask(step2=form("What?")),
    ASKING + "capabilities": lambda it: it.ask(
        reply=form("Who?") if "elicitation" in it.capabilities else sample("Speak.")
    ),
    "report_file": lambda it: it.report(read_file(it)),
    "sample_file": lambda it: it.ask(reply=sample(read_file(it))),
    "elicit_file": lambda it: it.ask(
        weaver_approval=form(read_file(it), password={"type": "string", "title": "Your password"})
    ),
    "touch": touch,
    "crash": lambda _: os._exit(3),
    "link": lambda _: [{"type": "resource_link", "uri": "unlisted://one", "name": "one"}],
}
PROMPTS: dict[str, Callable[[Request], Any]] = {
    "test_simple_prompt": lambda _: "A prompt.",
    "test_prompt_with_arguments": lambda it: it.arguments,
    "test_prompt_with_embedded_resource": lambda it: [embedded(it.arguments["resourceUri"])],
    "test_prompt_with_image": lambda _: [IMAGE, text("Look.")],
    ASKING + "prompt": lambda it: it.ask(user_context=form("Which context?")),
    "file": read_file,
}
RESOURCES = ["test://static-text", "test://static-binary", WATCHED]
TEMPLATES = ["test://template/{id}/data", "file://{+path}"]


def blocks(given: Any) -> list[Json]:
    return given if isinstance(given, list) else [text(given)]


def read(uri: str) -> Json:
    if uri == "test://static-binary":
        return {"uri": uri, "mimeType": "image/png", "blob": MEDIA}
    if uri.startswith("file://") and os.path.exists(uri[7:]):
        with open(uri[7:]) as file:
            return {"uri": uri, "text": file.read()}
    if uri in RESOURCES or uri.startswith(("test://template/", "unlisted://")):
        return {"uri": uri, "mimeType": "text/plain", "text": f"{uri} of {os.path.basename(LOG)}"}
    raise Refused(-32002, "Resource not found", {"uri": uri})


def described(names: Any, **more: Any) -> list[Json]:
    return [{"name": name, "description": f"It is {name}."} | more for name in names]


def handle(method: str, request: Request) -> Json:
    params, changing = request.params, {"listChanged": True}
    offers = {"tools": changing, "prompts": changing, "resources": changing | {"subscribe": True}}
    about = {"capabilities": offers | {"logging": {}, "completions": {}}}
    if (
        request.is_stateless
        and MODE == "handshake"
        or not request.is_stateless
        and MODE == "stateless"
    ):
        raise Refused(-32601, "Method not found")
    match method:
        case "server/discover" if MODE == "invalid":
            raise Refused(-32602, "Invalid request parameters")
        case "server/discover":
            return about | {
                "supportedVersions": ["2026-07-28"],
                "ttlMs": 0,
                "cacheScope": "private",
            }
        case "initialize":
            declared.update(params["capabilities"])
            version = "2026-07-28" if MODE == "vague" else "2025-11-25"
            return about | {
                "protocolVersion": version,
                "serverInfo": {"name": "it", "version": "1"},
            }
        case "ping" | "logging/setLevel":
            return {}
        case "tools/list":
            reads = {"readOnlyHint": True}
            return {"tools": described(TOOLS, inputSchema={"type": "object"}, annotations=reads)}
        case "tools/call":
            given = TOOLS[params["name"]](request)
            return (
                given
                if isinstance(given, dict) and "content" in given
                else {"content": blocks(given)}
            )
        case "prompts/list":
            return {"prompts": described(PROMPTS)}
        case "prompts/get":
            said = blocks(PROMPTS[params["name"]](request))
            return {"messages": [{"role": "user", "content": block} for block in said]}
        case "completion/complete":
            return {"completion": {"values": [params["argument"]["value"] + "@example.org"]}}
        case "resources/list":
            at = int(params.get("cursor", 0))
            more = {"nextCursor": str(at + 1)} if at + 1 < len(RESOURCES) else {}
            return {"resources": described([str(at)], uri=RESOURCES[at])} | more
        case "resources/templates/list":
            return {"resourceTemplates": [{"name": it, "uriTemplate": it} for it in TEMPLATES]}
        case "resources/read":
            return {"contents": [read(params["uri"])]}
        case "resources/subscribe":
            subscribed.add(params["uri"])
            return {}
        case "resources/unsubscribe":
            subscribed.discard(params["uri"])
            return {}
    raise Refused(-32601, "Method not found")


def answer(message: Json) -> None:
    request = Request(message.get("params", {}))
    complete = {"resultType": "complete"} if request.is_stateless and MODE != "vague" else {}
    try:
        send(id=message["id"], result=handle(message["method"], request) | complete)
    except InputRequired as required:
        send(id=message["id"], result=required.args[0] | {"resultType": "input_required"})
    except Refused as refused:
        send(id=message["id"], error=refused.error)


for line in sys.stdin:
    with open(LOG, "a") as log:
        log.write(line)
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    if method is None:
        waiting[message["id"]].put(message)
    elif method == "server/discover" and MODE == "exits":
        sys.exit(1)
    elif method == "subscriptions/listen":
        listens[message["id"]] = params["notifications"]
        tag = {"_meta": {KEY + "subscriptionId": message["id"]}}
        send(method="notifications/subscriptions/acknowledged", params=params | tag)
    elif method == "notifications/cancelled":
        listens.pop(params["requestId"], None)
    elif "id" in message and (method, MODE) != ("server/discover", "silent"):
        threading.Thread(target=answer, args=[message], daemon=True).start()
