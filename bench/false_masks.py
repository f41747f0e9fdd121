"""Reads a folder's text files twice through one state, and lists each value masked as a secret.

Whether a mask is false is for the reader to judge. The second pass shows what learning adds.
"""

import argparse
import json
import re
import subprocess
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

from stdio_client import configured, saying_yes, scratch, weaver

SECRET = re.compile(r"\[\[secret:[0-9a-f]{12}\]\]")
WHOLE_RESULTS = "[firewall]\nbudget = 10000000\n"

# A file, the text that leads up to a mask, and its placeholder.
Mask = tuple[Path, str, str]


def text_files(folder: Path) -> list[Path]:
    files = []
    for path in sorted(folder.resolve().rglob("*")):
        with suppress(OSError, UnicodeDecodeError):
            path.read_text()
            files.append(path)
    return files


def read_all(home: Path, files: list[Path]) -> Counter[Mask]:
    client, masks = weaver(home, WHOLE_RESULTS), Counter[Mask]()
    for path in files:
        result = client.call("call_read", tool="up.read_file", arguments={"path": str(path)})
        text = result["content"][0]["text"]
        for found in SECRET.finditer(text):
            lead = text[max(0, found.start() - 60) : found.start()].rsplit("\n", 1)[-1]
            masks[path, lead, found[0]] += 1
    client.close()
    return masks


@cache
def value_of(home: Path, placeholder: str) -> str:
    command = [*configured(home, WHOLE_RESULTS), "secrets", "show", "--json", placeholder]
    with saying_yes() as terminal:
        return str(json.loads(subprocess.check_output(command, stdin=terminal))["value"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = text_files(parser.parse_args().folder)
    megabytes = sum(path.stat().st_size for path in files) / 1e6
    with scratch() as home:
        first = read_all(home, files)
        second = read_all(home, files)
        for title, masks in [("First pass", first), ("Only in the second pass", second - first)]:
            print(f"## {title}: {masks.total()} in {megabytes:.1f} MB")
            for (path, lead, placeholder), count in masks.items():
                print(f"{count}\t{path}\t{lead.strip()!r}\t{value_of(home, placeholder)[:80]!r}")


if __name__ == "__main__":
    main()
