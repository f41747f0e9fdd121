"""Times bm25s on the data of `cargo bench -p weaver-router`.

pip install bm25s PyStemmer
WEAVER_CORPUS=DIR python bench/route_peer.py
"""

import json
import os
import re
import statistics
import time
from pathlib import Path
from typing import Any

import bm25s
import Stemmer

ROUNDS = 5


def document(tool: dict[str, Any]) -> str:
    """The text that Weaver indexes too: name, description and arguments."""
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", tool["name"]), tool.get("description") or ""]
    properties = (tool.get("inputSchema") or {}).get("properties")
    for name, schema in properties.items() if isinstance(properties, dict) else ():
        words += [name, str(schema.get("description", "")) if isinstance(schema, dict) else ""]
    return " ".join(words)


def main() -> None:
    pool = Path(os.environ["WEAVER_CORPUS"]) / "routing" / "pool"
    tools = json.loads((pool / "tools.json").read_bytes())["tools"]
    queries = [
        json.loads(line)["query"] for line in (pool / "queries.jsonl").read_bytes().splitlines()
    ]
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}

    began = time.perf_counter()
    index = bm25s.BM25()
    index.index(bm25s.tokenize([document(tool) for tool in tools], **options), show_progress=False)
    print(f"bm25s {bm25s.__version__}, {len(tools)} tools")
    print(f"  index: {(time.perf_counter() - began) * 1e3:.0f}ms")

    def timed(query: str) -> float:
        began = time.perf_counter()
        index.retrieve(bm25s.tokenize(query, return_ids=False, **options), k=5, show_progress=False)
        return (time.perf_counter() - began) * 1e6

    best = min(([timed(query) for query in queries] for _ in range(ROUNDS)), key=sum)
    print(
        f"  lexical query: median {statistics.median(best):.0f}µs, mean {statistics.mean(best):.0f}µs"
    )


if __name__ == "__main__":
    main()
