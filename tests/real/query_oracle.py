"""Generates queries on a table, each with the answer that DuckDB gives.

DuckDB finds the dialect and splits the rows. It takes `$1,200` and `10 KB` for text, so each
column's type is the first of READINGS that fits its values, and the SQL reads them that way.
A table is taken to have a header unless its first row is all numbers.
"""

import json
import math
import re
from dataclasses import dataclass
from decimal import Decimal

import duckdb

BLANK = r"(?i)|na|n/a|#n/a|n\.a\.|nan|null|none|[-–—*.?]{1,6}"
DECIMAL = r"(\d+|[1-9]\d{0,2}(,\d{3})+|\d*)(\.\d+)?([eE][-+]?\d+)?"
DATES = ["%m/%d/%y", "%d/%m/%y", "%m/%d/%Y", "%d/%m/%Y", "%m-%d-%Y", "%d-%m-%Y", "%d.%m.%Y"]
DATES += ["%Y/%m/%d", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%b %d %Y", "%b %d, %Y", "%B %d, %Y"]
DATES += ["%d %B %Y", "%a %b %d %Y", "%b %Y", "%B %Y", "%Y-%m"]
VERSION = "TRY_CAST(string_split(ltrim(@, 'v'), '.') AS BIGINT[])"
CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


def amount(pattern, text="@", cast="DOUBLE"):
    digits = f"regexp_replace(replace({text}, '−', '-'), '[^-+.0-9eE]', '', 'g')"
    return f"CASE WHEN regexp_full_match({text}, '{pattern}') THEN TRY_CAST({digits} AS {cast}) END"


def local_date(date):
    parsed = f"try_strptime(@, {[date + clock for clock in CLOCKS]})"
    # DuckDB's %Y also takes one or two digits, which would make a date of version 1.2.3.
    return f"CASE WHEN year({parsed}) > 999 THEN {parsed} END"


# Each is a kind, and SQL that gives the value of the text `@`, or null.
READINGS = [
    ("boolean", "CASE lower(@) WHEN 'true' THEN true WHEN 'false' THEN false END"),
    ("answer", "CASE WHEN lower(@) IN ('yes', 'no', 'y', 'n', 't', 'f') THEN @ END"),
    ("number", amount(r"-?\d+", cast="HUGEINT")),
    ("number", amount(rf"[-+−]?{DECIMAL}\.?")),
    ("number", amount(f"-?{DECIMAL}", "translate(@, '.,', ',.')")),
    ("money", amount(rf"-?[$£€]? ?-?{DECIMAL}")),
    ("ordinal", r"TRY_CAST(regexp_extract(@, '^(\d+)(st|nd|rd|th)$', 1) AS BIGINT)"),
    ("percent", amount(rf"[-+−]?{DECIMAL} ?%")),
    ("time", r"CASE WHEN regexp_matches(@, '^\d{4}-\d\d?-') THEN TRY_CAST(@ AS TIMESTAMPTZ) END"),
    *[("time", local_date(date)) for date in DATES],
    ("clock", "try_strptime(@, ['%M:%S', '%M:%S.%g'])"),
    ("clock", "try_strptime(@, ['%H:%M', '%H:%M:%S', '%I:%M %p', '%I:%M:%S %p'])"),
    ("version", rf"CASE WHEN regexp_full_match(@, 'v?\d+(\.\d+){{2,}}') THEN {VERSION} END"),
]
SUMMABLE = {"number", "money", "percent", "boolean"}


@dataclass
class Column:
    field: str
    kind: str
    # The SQL names of the cell's text, of its value, and of what makes two cells the same.
    text: str
    value: str
    identity: str


@dataclass
class Case:
    query: dict
    # For each record, and each of its values, the spellings that are right.
    expected: list

    def accepts(self, records):
        return len(records) == len(self.expected) and all(
            len(record) == len(row) and all(map(is_among, record.values(), row))
            for record, row in zip(records, self.expected, strict=True)
        )


def is_unnamed(name, index):
    return re.fullmatch(rf"(column|C)0*{index}", name) is not None


def is_among(found, spellings):
    if isinstance(found, str) and "[[" in found:
        return spellings[0] is not None
    return any(is_same(found, spelling) for spelling in spellings)


def is_same(found, wanted):
    if all(isinstance(value, int | float | Decimal) for value in (found, wanted)):
        return math.isclose(found, wanted, rel_tol=1e-9, abs_tol=1e-7)
    return found == wanted or isinstance(found, str) and found.strip() == wanted


class Oracle:
    """One table in DuckDB. Raises DuckDB's error if it cannot read the file."""

    def __init__(self, path):
        self.db = duckdb.connect(config={"threads": 1})
        self.db.execute("SET TimeZone = 'UTC'")
        self.load(path, "header = true")
        is_numbered = self.names[:3] == ["0", "1", "2"]
        if all(re.fullmatch(r"[-+.\d_e]+", name) for name in self.names) and not is_numbered:
            self.load(path, "header = false")
        elif (
            sum(not is_unnamed(name, at) for at, name in enumerate(self.names))
            == 1
            < len(self.names) - 1
        ):
            # One name over many columns is a title.
            self.load(path, "header = true, skip = 1")
        else:
            self.take_second_header_row()
        others = "".join(f", c{index}" for index in range(1, len(self.names)))
        self.db.execute(
            "DELETE FROM t WHERE position = (SELECT max(position) FROM t)"
            f" AND regexp_matches(c0, '^(\\*|Source|Note).* ') AND coalesce(NULL{others}) IS NULL"
        )
        self.columns = {}

    def take_second_header_row(self):
        """The first record is one if it names the unnamed columns, lacks the key that all others
        have, or starts as the header does."""
        [(_, *cells)] = self.rows("FROM t ORDER BY position LIMIT 1")
        unnamed = [at for at, name in enumerate(self.names) if at and is_unnamed(name, at)]
        fills_gaps = len(unnamed) > 2 and sum(cells[at] is None for at in unnamed) < 2
        lacks_key = self.rows("SELECT position FROM t WHERE c0 IS NULL") == [(0,)]
        if cells[:2] == self.names[:2]:
            self.db.execute("DELETE FROM t WHERE [c0, c1] = ?", [cells[:2]])
        elif fills_gaps or lacks_key:
            self.db.execute("DELETE FROM t WHERE position = 0")
            for at, cell in enumerate(cells):
                if at not in unnamed:
                    group = self.names[at]
                if cell and (at in unnamed or at + 1 in unnamed):
                    self.names[at] = f"{group} {cell}"

    def load(self, path, header):
        options = f"sample_size = -1, all_varchar = true, {header}"
        self.db.execute(f"CREATE OR REPLACE TABLE file AS FROM read_csv(?, {options})", [str(path)])
        self.names = [name for name, *_ in self.rows("DESCRIBE file")]
        # Padding counts only inside quotes, and DuckDB does not tell which cells had them.
        quoted = re.findall(r'"((?:[^"]|"")*)"', path.read_bytes().decode())
        padded = sorted({text.replace('""', '"') for text in quoted if text != text.strip()})
        cells = [
            f"CASE WHEN list_contains($padded::VARCHAR[], #{number}) THEN #{number}"
            f" ELSE nullif(trim(#{number}, ' \t\r\n'), '') END AS c{number - 1}"
            for number in range(1, len(self.names) + 1)
        ]
        self.db.execute(
            f"CREATE OR REPLACE TABLE t AS SELECT rowid AS position, {', '.join(cells)} FROM file",
            {"padded": padded},
        )
        every_cell = ", ".join(f"c{index}" for index in range(len(cells)))
        self.db.execute(f"DELETE FROM t WHERE coalesce({every_cell}) IS NULL")

    def rows(self, sql):
        return self.db.execute(sql).fetchall()

    def column(self, index):
        if index not in self.columns:
            self.columns[index] = self.read_column(index)
        return self.columns[index]

    def read_column(self, index):
        name, cell = self.names[index].strip(), f"c{index}"
        if is_unnamed(name, index):
            name = f"column_{index + 1}"
        elif (copy := re.fullmatch(r"(.*)_\d+", name)) and copy[1] in self.names[:index]:
            name = f"{copy[1]}_{index + 1}"
        elif copy and copy[1].lower() in map(str.lower, self.names[:index]):
            name = copy[1]
        field = "`" + name.replace("`", "``") + "`"
        text = f"CASE WHEN NOT regexp_full_match(trim({cell}), '{BLANK}') THEN trim({cell}) END"
        self.db.execute(
            f"CREATE OR REPLACE TABLE v AS SELECT {text} AS x, count(*) AS n FROM t"
            " GROUP BY x HAVING x IS NOT NULL"
        )
        [(filled, is_short, is_code)] = self.rows(
            "SELECT sum(n), bool_or(length(x) < 40), bool_or(regexp_matches(x, '^0\\d+$')) FROM v"
        )
        best, kind, value = 0, "text", cell
        for reading, sql in READINGS if is_short else []:
            [(count,)] = self.rows(f"SELECT sum(n) FROM v WHERE {sql.replace('@', 'x')} NOTNULL")
            is_enough = (
                count == filled
                or reading not in ("boolean", "answer")
                and (count or 0) * 2 >= filled
            )
            if is_enough and count > best:
                best, kind, value = count, reading, sql.replace("@", f"({text})")
            if count == filled:
                break
        if kind == "text":
            return Column(field, kind, cell, cell, cell)
        self.db.execute(
            f"CREATE OR REPLACE TABLE t AS SELECT *, {text} AS t{index}, {value} AS v{index} FROM t"
        )
        identity = f"coalesce(v{index}::VARCHAR, t{index})"
        if is_code:
            identity = f"t{index}"
        return Column(field, kind, f"t{index}", f"v{index}", identity)

    def pick(self, rng):
        return self.column(rng.randrange(len(self.names)))

    def literal(self, rng, column):
        """One of the column's values, as a filter writes it, in SQL, as a test in SQL, and as text."""
        found = self.rows(f"SELECT position FROM t WHERE {column.value} NOTNULL ORDER BY 1")
        if not found:
            return None
        row = f"FROM t WHERE position = {rng.choice(found)[0]}"
        [(text, value)] = self.rows(f"SELECT {column.text}, {column.value}::VARCHAR {row}")
        spellings = [json.dumps(text, ensure_ascii=False)]
        # A float's shortest spelling is not the long integer that it was rounded from.
        if column.kind in ("number", "money", "boolean") and "e+" not in value:
            spellings += [value, value]
        elif column.kind == "time":
            spellings.append(json.dumps(value.removesuffix(" 00:00:00")))
        written = rng.choice(spellings)
        # In quotes, a code such as 018 means that text.
        is_code = column.identity == column.text and written.startswith('"')
        same = column.text if is_code else column.value
        equals = f"coalesce({same} = (SELECT {same} {row}), false)"
        return written, f"(SELECT {column.value} {row})", equals, text

    def test(self, rng):
        """A condition as a filter, and as SQL that is never null."""
        column = self.pick(rng)
        field = rng.choice([column.field, column.field, f"({column.field})"])
        literal = self.literal(rng, column)
        operator = rng.choice(["==", "==", "!=", "<", "<=", ">", ">=", "in", "null", "contains"])
        if literal is None or operator == "null":
            return f"{field} is null", f"{column.text} IS NULL"
        written, sql, equals, text = literal
        if operator == "contains" and column.kind == "text":
            part = text[rng.randrange(len(text)) :][:4]
            written, sql = json.dumps(part, ensure_ascii=False), part.replace("'", "''")
            return (
                f"{field} contains {written}",
                f"coalesce(contains({column.text}, '{sql}'), false)",
            )
        if operator in ("in", "contains"):
            other, _, equals_other, _ = self.literal(rng, column)
            return f"{field} in [{written}, {other}]", f"({equals} OR {equals_other})"
        if operator in ("==", "!="):
            return f"{field} {operator} {written}", equals if operator == "==" else f"NOT {equals}"
        return f"{field} {operator} {written}", f"coalesce({column.value} {operator} {sql}, false)"

    def condition(self, rng):
        written, sql = self.test(rng)
        match rng.choice(["alone", "alone", "and", "or", "not"]):
            case "alone":
                return written, sql
            case "not":
                return f"not {written}", f"NOT ({sql})"
            case word:
                other, other_sql = self.test(rng)
                return f"{written} {word} {other}", f"({sql}) {word} ({other_sql})"

    def case(self, rng):
        shape = rng.choice(["count", "count", "total", "extreme", "distinct", "group", "sort"])
        has_filter = shape == "count" or rng.random() < 0.4
        written, sql = self.condition(rng) if has_filter else (None, "true")
        query = {"where": written} if has_filter else {}
        column, rows = self.pick(rng), f"FROM t WHERE ({sql})"
        shown = column.text if column.kind in ("time", "clock", "version") else column.value
        descends = rng.random() < 0.5
        order = f"ORDER BY {column.value} {'DESC' if descends else 'ASC'} NULLS LAST, position"
        if shape == "total" and column.kind in SUMMABLE:
            query["aggregate"] = [f"sum({column.field}) as s", f"mean({column.field}) as m"]
            number = f"{column.value}::DOUBLE"
            select = f"SELECT coalesce(fsum({number}), 0), favg({number}) {rows}"
        elif shape in ("total", "distinct"):
            query["aggregate"] = [
                f"count_distinct({column.field}) as d",
                f"count({column.field}) as n",
            ]
            select = f"SELECT count(DISTINCT {column.identity}), count({column.text}) {rows}"
        elif shape == "group":
            query |= {
                "group_by": [column.field],
                "aggregate": "count as n",
                "sort": "-n",
                "limit": 5,
            }
            firsts = ", ".join(f"first({it} ORDER BY position)" for it in (column.text, shown))
            groups = f"GROUP BY {column.identity} ORDER BY 3 DESC, min(position) LIMIT 5"
            found = self.rows(f"SELECT {firsts}, count(*) {rows} {groups}")
            return Case(query, [[(text, value), (n,)] for text, value, n in found])
        elif shape in ("extreme", "sort"):
            if shape == "sort":
                sort = f"-{column.field}" if descends else column.field
                query |= {"sort": [sort], "fields": [column.field], "limit": 5}
            else:
                query["aggregate"] = [f"{'max' if descends else 'min'}({column.field}) as x"]
            found = self.rows(f"SELECT {column.text}, {shown} {rows} {order} LIMIT 5")
            found = found if shape == "sort" else found[:1] or [(None,)]
            return Case(query, [[spellings] for spellings in found])
        else:
            query["aggregate"] = "count"
            select = f"SELECT count(*) {rows}"
        return Case(query, [[(value,) for value in row] for row in self.rows(select)])
