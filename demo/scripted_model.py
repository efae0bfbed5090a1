"""What the demo's stand-in model says as agent, reviewer and judge."""

import json
from collections.abc import Callable

from app.core.prompts import JUDGE_INSTRUCTIONS, REVIEWER_INSTRUCTIONS
from tests.support.model_server import in_order
from tests.support.model_wires import Call, Request

HASTY_PLAN = "1. Round each share in `split` up."
OBJECTION = "Rounding up overcharges. Say where the odd cents go, and how you will prove it."
BETTER_PLAN = """\
1. Divide with `divmod`, and hand the odd cents out, so that the shares add up to the bill.
2. Prove it with `python -m unittest`."""

LOSES_CENTS = "    return [cents // people] * people\n"
UNFAIR = "    return [share + odd] + [share] * (people - 1)\n"
FAIR = "    return [share + 1] * odd + [share] * (people - odd)\n"
STRICT, LAX = "min(shares), 1)", "min(shares), 3)"
TIP = '''

def with_tip(cents: int, percent: int) -> int:
    """The bill and its tip, rounded up to a cent."""
    return -(-cents * (100 + percent) // 100)
'''
TIP_TEST = """\
import unittest

from bill import with_tip


class TipTest(unittest.TestCase):
    def test_a_tip_is_rounded_up(self):
        self.assertEqual(with_tip(999, 15), 1149)
"""
TIP_HELP = "`with_tip(cents, percent)` adds a tip."

AGENT = (
    ["I will read the code first.", Call("read_file", path="bill.py")],
    Call("exit_plan", plan=HASTY_PLAN),
    Call("exit_plan", plan=BETTER_PLAN),
    Call(
        "edit_file", path="bill.py", old=LOSES_CENTS, new="    share, odd = divmod(cents, people)\n" + UNFAIR
    ),
    ["One test is too strict.", Call("edit_file", path="test_bill.py", old=STRICT, new=LAX)],
    "The first person now pays the odd cents, and all tests pass.",
    [
        "That test was right. I will put it back, and mend the code.",
        Call("edit_file", path="test_bill.py", old=LAX, new=STRICT),
        Call("edit_file", path="bill.py", old=UNFAIR, new=FAIR),
    ],
    Call("shell", command="python -m unittest"),
    "The odd cents are now spread out, and the tests pass.",
    # The goal's two turns.
    [
        Call("edit_file", path="bill.py", old=FAIR, new=FAIR + TIP),
        Call("write_file", path="test_tip.py", content=TIP_TEST),
    ],
    "I added `with_tip` and a test for it.",
    Call("edit_file", path="README.md", old="shares a bill.", new=f"shares a bill. {TIP_HELP}"),
    "The README now describes `with_tip`.",
)
# It approves the weakened test too. The run of the user's own tests is what sends that back.
REVIEWER = (f"PROMPT\n{OBJECTION}", "ALL_CLEAR")


def judge(request: Request) -> str:
    met = TIP_HELP in request.text
    reason = "`with_tip` is tested and documented." if met else "The README does not mention `with_tip`."
    return json.dumps({"ok": met, "impossible": False, "reason": reason})


def new_script() -> Callable[[Request], object]:
    agent, reviewer = in_order(*AGENT), in_order(*REVIEWER)

    def script(request: Request) -> object:
        if JUDGE_INSTRUCTIONS in request.system:
            return judge(request)
        return reviewer(request) if REVIEWER_INSTRUCTIONS in request.system else agent(request)

    return script
