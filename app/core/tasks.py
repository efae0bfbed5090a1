"""The names of the Celery tasks and their queues. A task that is due is written "NAME ARGUMENT..."."""

PREFIX = "autopilot."

RUN_TURN = "run_turn"
RUN_ROUND = "run_round"
ADVANCE_GOAL = "advance_goal"
ADVANCE_FAMILY = "advance_family"
RUN_WORKSPACE_JOB = "run_workspace_job"
PRUNE_POOL = "prune_pool"


def queue_name(pool: str) -> str:
    return PREFIX + pool


def turn_task(turn_id: str, round_: int = 0) -> str:
    return f"{RUN_ROUND} {turn_id} {round_}" if round_ else f"{RUN_TURN} {turn_id}"


def goal_task(goal_id: str) -> str:
    return f"{ADVANCE_GOAL} {goal_id}"


def family_task(goal_id: str) -> str:
    return f"{ADVANCE_FAMILY} {goal_id}"


def workspace_job_task(job_id: str, job: str) -> str:
    return f"{RUN_WORKSPACE_JOB} {job_id} {job}"


def prune_task(job_id: str, idle_days: float) -> str:
    return f"{PRUNE_POOL} {job_id} {idle_days}"


def name_of(task: str) -> str:
    return task.partition(" ")[0]
