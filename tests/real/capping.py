"""What the tests of limits share: a process with little memory, and a server that repeats."""

import json
import re
import resource
import subprocess
import sys
from pathlib import Path

from conftest import WEAVER

MEMORY, CPU_SECONDS = 1536 << 20, 30
# Each of glibc's arenas reserves 64 MB of addresses that it may never use.
FEW_ARENAS = {"MALLOC_ARENA_MAX": "2"}
SCRIPT = json.dumps([str(Path(__file__).with_name("noisy_server.py"))])
SERVER = f"[servers.s]\ncommand = {json.dumps(sys.executable)}\nargs = {SCRIPT}\n"
API = '[servers.api]\nopenapi = "{}"\nbase_url = "http://127.0.0.1"'
CEDAR = '[policy]\ncedar = "file"'
RULE = "forbid (principal, action, resource) when {{ {} }};"
ROUTE = ["route", "--lexical"]
EVENTS = ["context", "build", "--budget", "500", "--events"]


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def capped(world, *args, stdin="/dev/null"):
    """All that a command says. It must end by itself, and not by a signal or a panic."""
    with open(stdin) as given:
        done = subprocess.run(
            [WEAVER, *args],
            check=False,
            cwd=world.root,
            env=world.env | FEW_ARENAS,
            stdin=given,
            capture_output=True,
            text=True,
            preexec_fn=cap,
        )
    assert done.returncode in (0, 1, 2), done.stderr[-500:]
    return done.stdout + done.stderr


def repeat(*parts):
    return ["call", "s.repeat", "--args", json.dumps({"parts": parts})]


def handle(world, *parts):
    return re.search(r"h_[0-9a-f]+", capped(world, *repeat(*parts)))[0]
