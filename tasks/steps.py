"""The tasks. Their messages hold ids only, and any of them may be lost or repeated."""

from celery import Task, shared_task

from app.supervisor.commands import workspace_jobs
from app.supervisor.goal import advance as advances
from app.supervisor.turn import driver as rounds


@shared_task(name="autopilot.run_turn", bind=True)
def run_turn(task: Task, session_id: str, turn_id: str) -> None:
    rounds.run_turn(task.app.service, session_id, turn_id)


@shared_task(name="autopilot.run_round", bind=True)
def run_round(task: Task, session_id: str, turn_id: str, round_: str) -> None:
    rounds.run_turn(task.app.service, session_id, turn_id, round_)


@shared_task(name="autopilot.advance_goal", bind=True)
def advance_goal(task: Task, session_id: str, goal_id: str) -> None:
    advances.advance_goal(task.app.service, session_id, goal_id)


@shared_task(name="autopilot.run_workspace_job", bind=True)
def run_workspace_job(task: Task, session_id: str, job_id: str, name: str, argument: str) -> None:
    workspace_jobs.run_workspace_job(task.app.service, session_id, job_id, name, argument)
