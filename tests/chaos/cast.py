"""An agent, a reviewer and a judge that answer at random, and take their time now and then."""

import time

from tests.support.model_server import Failure
from tests.support.scripts import MET, NOT_YET, Act, verdict

CLASH = "two-agents"
OUTAGE = Failure(500, headers={"Retry-After": "0.2"})


def replies(random, slowest_s):
    def pick(*weighted):
        return random.choices([reply for reply, _ in weighted], [weight for _, weight in weighted])[0]

    def pause():
        return pick((0, 70), (slowest_s / 20, 20), (slowest_s, 10)) * random.random()

    def agent(run):
        if run.plan_mode:
            return Act(plan="The plan.")
        edit = f"date +%N >> work; sleep {pause():.3f}"
        work = f"flock -n -E 77 .lock sh -c '{edit}'; test $? != 77 || touch {CLASH}"
        limit = Act(limit_until=time.time() + slowest_s / 2)
        return pick(
            (Act(shell=work), 82), (Act(), 5), (Act(plan="The plan."), 4), (limit, 8), (Act(crash="Oh."), 1)
        )

    def reviewer(_):
        time.sleep(pause())
        return pick(
            ("ALL_CLEAR", 68),
            ("PROMPT\nMore.", 20),
            ("HUMAN\nWhy?", 3),
            ("IGNORE", 3),
            ("Hm.", 3),
            (OUTAGE, 3),
        )

    def judge(_):
        time.sleep(pause())
        waiting, never = verdict(wait_seconds=0.3), verdict(impossible=True)
        return pick((MET, 28), (NOT_YET, 50), (waiting, 6), (never, 4), ("Hm.", 8), (OUTAGE, 4))

    return {"agent": [agent], "reviewer": [reviewer], "judge": [judge]}
