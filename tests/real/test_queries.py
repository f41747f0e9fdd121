"""Generated queries on real tables agree with DuckDB, or are refused.

The tables are those in WEAVER_CORPUS's `outputs`, any in the folder WEAVER_TABLES, and one that
is generated. WEAVER_QUERIES is the least number of queries. Run with `-s` to see the figures.
"""

import csv
import json
import math
import os
import random
import shutil
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import duckdb
import pytest
from query_oracle import Oracle

QUERIES = int(os.environ.get("WEAVER_QUERIES", "200"))
MOST_REFUSED = 0.03


def public_tables():
    corpus, more = os.environ.get("WEAVER_CORPUS"), os.environ.get("WEAVER_TABLES")
    folders = ([Path(corpus) / "outputs"] if corpus else []) + ([Path(more)] if more else [])
    return sorted(path for folder in folders for path in folder.glob("*.[ct]sv"))


def write_awkward_table(path):
    """A table with only columns that are easy to misread."""
    rng = random.Random(1)

    def moment():
        return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=rng.randrange(2000))

    columns = {
        "zip": lambda: f"{rng.randrange(20_000):05}",
        "is active": lambda: rng.choice(["true", "False", "TRUE", ""]),
        "price": lambda: f"${rng.randrange(300_000) / 100:,.2f}",
        "share": lambda: f"{rng.randrange(2000) / 10}%",
        "visits": lambda: rng.choice(["N/A", f"{rng.randrange(10**7):,}", "7"]),
        "seen": lambda: moment().astimezone(timezone(timedelta(hours=rng.randint(-8, 9)))),
        "day": lambda: f"{moment():%d/%m/%Y}",
        "build": lambda: ".".join(str(rng.randrange(1, 13)) for _ in range(3)),
        "title": lambda: rng.choice(['Vinyl 12"', "a, b", "two\nlines", "NA", "plain", "Zoo"]),
    }
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([make() for make in columns.values()] for _ in range(600))
    return path


async def store(client, path):
    """The Handle of a file, or None if it is small enough to pass whole."""
    arguments = {"tool": "files.read_text_file", "arguments": {"path": str(path)}}
    result = await client.call_tool("call_read", arguments)
    assert not result.is_error, result.content
    return next(iter(result.meta["weaver/frame"].get("handle_refs", [])), None)


async def compare(world, tables):
    """Runs the same number of queries on each table, and checks the outcome."""
    world.configure("files", before="[firewall]\nbudget = 2000")
    asked, refused, wrong, skipped = 0, [], [], []
    async with world.client() as client:
        usable = []
        for table in tables:
            handle = await store(client, shutil.copy(table, world.files))
            try:
                Oracle(table)
            except (duckdb.InvalidInputException, duckdb.ConversionException):
                handle = None
            (usable if handle else skipped).append((table, handle))
        for table, handle in usable:
            oracle, rng = Oracle(table), random.Random(table.name)
            for _ in range(math.ceil(QUERIES / len(usable))):
                case = oracle.case(rng)
                result = await client.call_tool("expand", {"handle": handle, **case.query})
                text = "\n".join(block.text for block in result.content)
                asked += 1
                records = [json.loads(line) for line in text.split("\n") if line.startswith("{")]
                if records and "Next: expand" in text:
                    # Long records fill the page before they reach the limit.
                    case.expected = case.expected[: len(records)]
                if result.is_error:
                    refused.append(f"{table.name} {case.query}: {text}")
                elif not case.accepts(records):
                    wrong.append(f"{table.name} {case.query}: {records}, not {case.expected}")
    print(*(f"refused: {line}" for line in refused), sep="\n")
    print(*(f"wrong: {line}" for line in wrong), sep="\n")
    print(f"{asked} queries on {len(usable)} tables: {len(wrong)} wrong, {len(refused)} refused")
    print(f"{len(skipped)} tables pass whole, or DuckDB cannot read them")
    assert asked >= QUERIES
    assert not wrong
    assert len(refused) < asked * MOST_REFUSED


@pytest.mark.anyio
async def test_public_tables(world):
    tables = public_tables()
    if not tables:
        pytest.skip("needs WEAVER_CORPUS or WEAVER_TABLES")
    await compare(world, tables)


@pytest.mark.anyio
async def test_awkward_columns(world):
    await compare(world, [write_awkward_table(world.root / "awkward.csv")])


def test_a_flow_takes_pythons_rows_as_records(world):
    world.configure("files")
    rows = world.files / "rows.txt"
    rows.write_text(repr([{"id": 1, "paid": "$40", "note": None}, {"id": 2, "paid": "$300"}]))
    steps = [
        {"id": "rows", "tool": "files.read_text_file", "args": {"path": str(rows)}},
        {"id": "large", "transform": {"from": "rows", "where": "paid > '$100'", "fields": "id"}},
    ]
    flow = world.root / "rows.flow.json"
    flow.write_text(json.dumps({"steps": steps, "output": ["${rows[0].note}", "${large}"]}))
    assert json.loads(world.run("flow", "run", flow).stdout) == [None, [{"id": 2}]]
