"""The benchmark matrix still fits the interfaces, and does not time a wrong answer."""

import os
import subprocess
import sys
from pathlib import Path

from conftest import WEAVER

BENCH = Path(__file__).parents[2] / "bench"
QUICKLY = ["--small", "--no-peers", "--seconds", "0"]


def matrix(*words: str, **variables: str) -> subprocess.CompletedProcess[str]:
    env = os.environ | {"PYTHONPATH": str(BENCH), "WEAVER_BIN": WEAVER} | variables
    command = [sys.executable, "-m", "matrix", *QUICKLY, *words]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_the_program_answers_through_each_interface():
    faces = [f"--only={name}" for name in ("cli", "stdio", "http", "api")]
    done = matrix("call", "mask", "resume", "start", *faces)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count(" ms ") == 16


def test_a_wrong_answer_fails_its_cell_and_the_rest_go_on(tmp_path):
    program = tmp_path / "matrix"
    program.write_text("#!/bin/sh\necho '[0.001, \"something else\"]'\n")
    program.chmod(0o755)
    done = matrix("call", "--only=crate", "--only=stdio", WEAVER_MATRIX=str(program))
    assert done.returncode == 1
    assert "| call | crate | 200 bytes | ValueError: the answer lacks" in done.stdout
    assert done.stdout.count("**failed**") == 1 and "call, 200, stdio: " in done.stderr
