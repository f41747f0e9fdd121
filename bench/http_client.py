"""The smallest client of MCP and `/v1` over HTTP."""

import json
import re
import selectors
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

IN_FLIGHT = 16
TEXT = {"text": "a short text"}


class Session:
    """It parses next to nothing, so that its own cost hides little of a gateway's."""

    def __init__(self, port: int, token: str) -> None:
        self.port, self.sent = port, 0
        self.head = (
            f"host: 127.0.0.1:{port}\r\ncontent-type: application/json\r\n"
            f"accept: application/json, text/event-stream\r\nauthorization: Bearer {token}\r\n"
        )
        about = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about}
        with self.connect() as connection:
            self.send(connection, "initialize", json.dumps(hello))
            found = re.search(rb"(?i)mcp-session-id: (\S+)", self.receive(connection))
            assert found
            self.head += f"mcp-session-id: {found[1].decode()}\r\n"
            self.head += "mcp-protocol-version: 2025-11-25\r\n"
            self.post(connection, '{"jsonrpc":"2.0","method":"notifications/initialized"}')
            self.receive(connection)

    def connect(self) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def request(self, target: str, body: str = "") -> bytes:
        """`target` is a method and a path, and `body` is ASCII."""
        return f"{target} HTTP/1.1\r\n{self.head}content-length: {len(body)}\r\n\r\n{body}".encode()

    def post(self, connection: socket.socket, body: str) -> None:
        connection.sendall(self.request("POST /mcp", body))

    def send(self, connection: socket.socket, method: str, params: str) -> None:
        self.sent += 1
        self.post(
            connection,
            f'{{"jsonrpc":"2.0","id":{self.sent},"method":"{method}","params":{params}}}',
        )

    def receive(self, connection: socket.socket) -> bytes:
        response = bytearray(read(connection))
        while not is_whole(response):
            response += read(connection)
        return bytes(response)

    def latency(self, params: str, count: int) -> float:
        """The median, in seconds."""
        times = []
        with self.connect() as connection:
            for _ in range(count):
                started = time.perf_counter()
                self.send(connection, "tools/call", params)
                response = self.receive(connection)
                times.append(time.perf_counter() - started)
                check(response)
        return statistics.median(times)

    def calls_a_second(self, params: str, count: int, in_flight: int = IN_FLIGHT) -> float:
        partial = {self.connect(): b"" for _ in range(in_flight)}
        selector, started = selectors.DefaultSelector(), time.perf_counter()
        for connection in partial:
            selector.register(connection, selectors.EVENT_READ, connection)
            self.send(connection, "tools/call", params)
        answered = 0
        while answered < count:
            for key, _ in selector.select():
                partial[key.data] += read(key.data)
                if is_whole(partial[key.data]):
                    check(partial[key.data])
                    partial[key.data], answered = b"", answered + 1
                    if answered + in_flight <= count:
                        self.send(key.data, "tools/call", params)
        seconds = time.perf_counter() - started
        for connection in partial:
            connection.close()
        return count / seconds


def read(connection: socket.socket) -> bytes:
    if data := connection.recv(65536):
        return data
    raise RuntimeError("the server hung up")


def is_whole(response: bytes | bytearray) -> bool:
    if (head := response.find(b"\r\n\r\n")) < 0:
        return False
    length = re.search(rb"(?i)content-length: (\d+)", response[:head])
    return (
        len(response) - head - 4 >= int(length[1]) if length else response.endswith(b"\n0\r\n\r\n")
    )


def body_of(response: bytes) -> bytes:
    head, _, body = response.partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 20"), response[:2000]
    if b"chunked" not in head:
        return body
    chunks = []
    while body:
        size, _, rest = body.partition(b"\r\n")
        chunks.append(rest[: int(size, 16)])
        body = rest[int(size, 16) + 2 :]
    return b"".join(chunks)


def check(response: bytes) -> None:
    assert b"a short text" in response and b'"isError":true' not in response, response


@contextmanager
def serving(command: list[str], token: str) -> Iterator[tuple[Session, psutil.Process]]:
    """Runs `command` with a free port in place of PORT."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [str(port) if word == "PORT" else word for word in command]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    try:
        while True:
            try:
                session = Session(port, token)
                break
            except ConnectionRefusedError:
                assert process.poll() is None, f"{command[0]} stopped"
                time.sleep(0.001)
        yield session, psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()


def issue_token(weaver: list[str]) -> str:
    issue = ["token", "issue", "--principal", "bench", "--scope", "*", "--ttl", "8h"]
    return subprocess.check_output(weaver + issue, text=True).strip()
