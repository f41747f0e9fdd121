"""Times every feature through every interface that has it, beside the peers, and ranks the gaps."""

import argparse
import os
import random
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import peers
from stdio_client import WEAVER, scratch

from matrix import report
from matrix.contenders import CONTENDERS, INTERFACES, Contender
from matrix.features import FEATURES, Feature

LONGEST_CELL_SECONDS = 180


def environment(home: str, secret: str) -> dict[str, str]:
    """None of the user's own settings, keys or caches reach a cell."""
    places = {
        "PYTHONPATH": Path(__file__).resolve().parents[1],
        "WEAVER_BIN": WEAVER,
        "WEAVER_PEERS": peers.PEERS,
        "WEAVER_REFERENCE": peers.REFERENCE,
    }
    if program := os.environ.get("WEAVER_MATRIX"):
        places["WEAVER_MATRIX"] = Path(program).resolve()
    own = {"PATH": os.environ["PATH"], "HOME": home, "WEAVER_KERNEL_SECRET": secret}
    return peers.QUIET | own | {name: str(path) for name, path in places.items()}


def run_cell(command: list[str], parent: Path, secret: str) -> report.Outcome:
    with (
        tempfile.TemporaryDirectory(dir=parent) as folder,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
    ):
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment(folder, secret),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                process_group=0,
            )
        except OSError as error:
            return str(error)
        try:
            status = process.wait(LONGEST_CELL_SECONDS)
        except subprocess.TimeoutExpired:
            return f"no answer in {LONGEST_CELL_SECONDS} s"
        finally:
            # Whatever the cell left running would slow the next.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        errors.seek(0)
        if status == 0:
            return float(output.read().split()[-1])
        lines = errors.read().splitlines() or [f"exit status {status}"]
        print(*lines[-20:], sep="\n", file=sys.stderr)
        return lines[-1][:300]


def measure(
    feature: Feature, chosen: list[Contender], options: argparse.Namespace, root: Path, secret: str
) -> report.Row:
    contenders = [it for it in chosen if feature.name in it.features]
    row = report.Row(feature, peers=[it for it in contenders if it.is_peer])
    for size in [feature.size, feature.size * 10][: 1 if options.small else 2]:
        inputs = root / f"{feature.name}-{size}"
        inputs.mkdir()
        made = feature.make(random.Random(options.seed), size)
        try:
            made.write(inputs, size)
            fault = None
        except (AssertionError, OSError, RuntimeError) as error:
            fault = f"its input could not be made: {error!r}"[:300]
        row.larger_megabytes = sum(map(len, made.files.values())) / 1e6
        for it in contenders:
            if size > feature.size and feature.name in it.small_only:
                continue
            cell = [CONTENDERS.index(it), feature.name, inputs, options.seconds]
            command, began = [str(it.python), "-m", "matrix.worker", *map(str, cell)], time.time()
            outcome = fault or run_cell(command, root, secret)
            row.outcomes.setdefault(it.name, []).append(outcome)
            shown = f"{outcome * 1e3:.3f} ms" if isinstance(outcome, float) else "FAILED"
            took = time.time() - began
            print(f"{feature.name}, {size}, {it.name}: {shown} (in {took:.1f} s)", file=sys.stderr)
    return row


def main() -> None:
    names = [feature.name for feature in FEATURES]
    parser = argparse.ArgumentParser(prog="bench/run matrix", description=__doc__)
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(names))
    parser.add_argument("--seed", type=int, default=1, help="makes other inputs")
    parser.add_argument("--seconds", type=float, default=0.4, help="of rounds in each cell")
    parser.add_argument("--only", action="append", choices=INTERFACES, help="one interface")
    parser.add_argument("--no-peers", action="store_true", help="time Weaver alone")
    parser.add_argument("--small", action="store_true", help="leave out the larger inputs")
    options = parser.parse_intermixed_args()
    if unknown := set(options.features) - set(names):
        parser.error(f"no feature is called {unknown.pop()}; there are {', '.join(names)}")
    peers.go_offline()
    # The cells do not get it, and must be able to read the logs that are filled here.
    os.environ.pop("WEAVER_KEY", None)

    interfaces = [it for it in INTERFACES if it in (options.only or INTERFACES)]
    chosen = [
        it
        for it in CONTENDERS
        if it.name in interfaces or (set(interfaces) & set(it.beside) and not options.no_peers)
    ]
    features = [it for it in FEATURES if it.name in (options.features or names)]
    with scratch() as root:
        secret = secrets.token_hex(32)
        rows = [measure(feature, chosen, options, root, secret) for feature in features]
    print(f"Seed {options.seed}.\n\n{report.markdown(rows, interfaces)}")
    sys.exit(1 if report.failures(rows) else 0)


if __name__ == "__main__":
    main()
