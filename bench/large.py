"""Times large results from the upstream to a stored Handle, and measures the gateway's memory."""

import json
import time
from pathlib import Path

from inputs import SHAPES, generate
from stdio_client import FIXTURE, Client, scratch, weaver


def upstream_seconds(path: Path) -> float:
    client, started = Client([str(FIXTURE)]), time.perf_counter()
    client.send("tools/call", json.dumps({"name": "read_file", "arguments": {"path": str(path)}}))
    client.receive()
    seconds = time.perf_counter() - started
    client.close()
    return seconds


def main() -> None:
    print("| Result | MB | Upstream alone s | Through Weaver s | MB/s | Peak memory ÷ size |")
    print("|---|---|---|---|---|---|")
    for shape in SHAPES:
        for megabytes in (10, 100):
            with scratch() as folder:
                path = folder / "result"
                path.write_text(generate(shape, megabytes * 10**6))
                client = weaver(folder)
                # The first large text loads the tokenizer, which is not what is timed here.
                client.call("call_read", tool="up.echo", arguments={"text": "word " * 9000})
                started = time.perf_counter()
                result = client.call(
                    "call_read", tool="up.read_file", arguments={"path": str(path)}
                )
                seconds, peak = time.perf_counter() - started, client.megabytes("VmHWM")
                assert result["_meta"]["weaver/frame"]["handle_refs"]
                client.close()
                cells = f"{upstream_seconds(path):.2f} | {seconds:.2f} | {megabytes / seconds:.0f}"
                print(f"| {shape} | {megabytes} | {cells} | {peak / megabytes:.1f} |", flush=True)


if __name__ == "__main__":
    main()
