"""Servers made with the official SDK and FastMCP: `http_server.py KIND PORT`."""

import sys
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from pydantic import Field


def greet(name: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Name"})]) -> str:
    """Greets someone."""
    return f"Hello, {name}"


def serve_protected(port: int) -> None:
    from fastmcp import FastMCP
    from fastmcp.server.auth.providers import in_memory
    from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions

    in_memory.DEFAULT_ACCESS_TOKEN_EXPIRY_SECONDS = 10
    provider = in_memory.InMemoryOAuthProvider(
        base_url=f"http://127.0.0.1:{port}",
        client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["greet"]),
        revocation_options=RevocationOptions(enabled=True),
        required_scopes=["greet"],
    )
    server = FastMCP("protected", auth=provider, tools=[greet])
    server.run("http", host="127.0.0.1", port=port, show_banner=False)


def serve(kind: str, port: int) -> None:
    server = MCPServer(kind)
    server.add_tool(greet)
    if kind == "sse":
        server.run("sse", port=port, sse_path="/mcp")
    else:
        server.run("streamable-http", port=port, json_response=kind == "json")


if __name__ == "__main__":
    kind, port = sys.argv[1], int(sys.argv[2])
    serve_protected(port) if kind == "protected" else serve(kind, port)
