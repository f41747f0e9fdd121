"""Runs one cell in the Python that it needs, and prints its median in seconds."""

import sys
from importlib import import_module
from pathlib import Path

from matrix.case import Case, median_seconds
from matrix.contenders import CONTENDERS


def main() -> None:
    number, feature, inputs, seconds = sys.argv[1:]
    contender = CONTENDERS[int(number)]
    module, _, name = contender.cells.partition(":")
    found = import_module(f"matrix.{module}")
    cell = found.cell(name, feature) if name else getattr(found, feature.replace("-", "_"))
    case = Case(feature, Path(inputs), Path.cwd(), float(seconds))
    print(median_seconds(cell, case, contender.excused))


if __name__ == "__main__":
    main()
