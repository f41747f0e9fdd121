"""The crates' cells. An example of the `weaver` package times the rounds, and they are checked here."""

import json
import os
import subprocess

from stdio_client import WEAVER

from matrix.case import FEWEST_ROUNDS, Case, Cell, Rounds
from matrix.features import audit_answer, verify_answer


def cell(example: str, feature: str) -> Cell:
    program = os.environ.get("WEAVER_MATRIX") or WEAVER.parent / "examples" / example

    def rounds(case: Case) -> Rounds:
        limits = [str(case.seconds), str(FEWEST_ROUNDS)]
        output = subprocess.check_output([program, feature, case.inputs, case.state, *limits])
        # They have all run, so none is left out for lack of time.
        case.seconds = float("inf")
        for line in output.splitlines():
            case.clock.seconds, answer = json.loads(line)
            if feature == "audit-query":
                answer = audit_answer(answer)
            elif feature == "audit-verify":
                answer = verify_answer(not answer["faults"], answer["records"], case.size)
            yield answer

    return rounds
