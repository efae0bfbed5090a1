"""The tasks. Their messages hold ids only, and any of them may be lost or repeated.

What they return is only for Flower to show.
"""

from celery import Task, shared_task

from app.core.failures import TaskFailed
from app.core.tasks import (
    ADVANCE_FAMILY,
    ADVANCE_GOAL,
    PREFIX,
    PRUNE_POOL,
    RUN_ROUND,
    RUN_TURN,
    RUN_WORKSPACE_JOB,
)
from app.supervisor.commands import workspace_jobs
from app.supervisor.goal import advance, family
from app.supervisor.turn import driver


@shared_task(name=PREFIX + RUN_TURN, bind=True, throws=(TaskFailed,))
def run_turn(task: Task, session_id: str, turn_id: str) -> str:
    return driver.run_turn(task.app.service, session_id, turn_id)


@shared_task(name=PREFIX + RUN_ROUND, bind=True, throws=(TaskFailed,))
def run_round(task: Task, session_id: str, turn_id: str, round_: str) -> str:
    return driver.run_turn(task.app.service, session_id, turn_id, int(round_))


@shared_task(name=PREFIX + ADVANCE_GOAL, bind=True, throws=(TaskFailed,))
def advance_goal(task: Task, session_id: str, goal_id: str) -> str:
    return advance.advance_goal(task.app.service, session_id, goal_id)


@shared_task(name=PREFIX + ADVANCE_FAMILY, bind=True, throws=(TaskFailed,))
def advance_family(task: Task, session_id: str, goal_id: str) -> str:
    return family.advance_family(task.app.service, session_id, goal_id)


@shared_task(name=PREFIX + RUN_WORKSPACE_JOB, bind=True, throws=(TaskFailed,))
def run_workspace_job(task: Task, session_id: str, job_id: str, name: str, argument: str) -> str:
    return workspace_jobs.run_workspace_job(task.app.service, session_id, job_id, name, argument)


@shared_task(name=PREFIX + PRUNE_POOL, bind=True, throws=(TaskFailed,))
def prune_pool(task: Task, _pool: str, job_id: str, idle_days: str) -> str:
    return workspace_jobs.run_pruning(task.app.service, job_id, float(idle_days))
