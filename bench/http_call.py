"""Times an echo call over HTTP, through Weaver and through three other proxies."""

import argparse
import json

import peers
from http_client import TEXT, issue_token, serving
from stdio_client import configured, scratch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000, help="calls in each measurement")
    parser.add_argument("--soak", type=int, metavar="CALLS", help="only show Weaver's memory")
    options = parser.parse_args()

    echo = json.dumps({"name": "echo", "arguments": TEXT})
    call = json.dumps({"name": "call_read", "arguments": {"tool": "up.echo", "arguments": TEXT}})
    peers.go_offline()
    with scratch() as folder:
        weaver = configured(folder)
        token = issue_token(weaver)
        weaver += ["serve", "--http", "PORT"]
        if options.soak:
            with serving(weaver, token) as (session, process):
                print("| Calls | Calls/s | MB |\n|---|---|---|")
                for tenth in range(1, 11):
                    rate = session.calls_a_second(call, options.soak // 10)
                    megabytes = process.memory_info().rss / 1e6
                    print(f"| {tenth * options.soak // 10:,} | {rate:,.0f} | {megabytes:.1f} |")
            return

        contenders = [
            ("Weaver", weaver, call),
            ("PyPI mcp-proxy", peers.PYPI_PROXY, echo),
            ("npm mcp-proxy", peers.NPM_PROXY, echo),
            ("FastMCP proxy", peers.fastmcp(over_http=True), echo),
        ]
        print("| | p50 ms | Calls/s | CPU µs | MB |\n|---|---|---|---|---|")
        latencies, rates = [], []
        for name, command, params in contenders:
            with serving(command, token) as (session, process):
                session.calls_a_second(params, options.calls)
                latencies.append(session.latency(params, options.calls))
                before = sum(process.cpu_times()[:2])
                rates.append(session.calls_a_second(params, options.calls * 3))
                cpu = (sum(process.cpu_times()[:2]) - before) / (options.calls * 3)
                cells = f"{latencies[-1] * 1e3:.2f} | {rates[-1]:,.0f} | {cpu * 1e6:,.0f}"
                print(f"| {name} | {cells} | {process.memory_info().rss / 1e6:.0f} |", flush=True)
    print(f"\nCalls a second: {rates[0] / max(rates[1:]):.1f} times the best other's")
    print(f"Latency: 1/{min(latencies[1:]) / latencies[0]:.1f} of the best other's")


if __name__ == "__main__":
    main()
