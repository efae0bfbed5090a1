"""Goals."""

from flask import Response
from flask_openapi import APIBlueprint

from app.core.goal import Goal
from app.supervisor.commands import goals
from app.supervisor.record.views import AdvanceView, GoalView
from app.web import bodies, tags
from app.web.bodies import ById
from app.web.exchange import Page, page, receipt, reply, service

api = APIBlueprint("goals", __name__, url_prefix="/v1", abp_tags=[tags.GOALS])


@api.post("/sessions/<id>/goals", responses={201: GoalView})
def create_goal(path: ById, body: bodies.NewGoal) -> Response:
    """Create a goal, and queue its first turn or start its subgoals"""
    return _goal(goals.create_goal(service(), path.id, receipt(), **body.given()), 201)


@api.get("/goals", responses={200: Page[GoalView]})
def list_goals(query: bodies.GoalFilter) -> Response:
    """List goals, newest first"""
    found = service().store.goals(
        query.limit + 1,
        query.before,
        query.id_prefix,
        status=query.status,
        session_id=query.session_id,
        parent_goal_id=query.parent_goal_id,
    )
    return page(found, query.limit, GoalView.model_validate, lambda each: f"{each.created_at!r}_{each.id}")


@api.get("/goals/<id>", responses={200: GoalView})
def get_goal(path: ById) -> Response:
    """Read a goal"""
    return _goal(service().store.get(Goal, path.id), 200)


@api.patch("/goals/<id>", responses={200: GoalView})
def change_goal(path: ById, body: bodies.GoalChanges) -> Response:
    """Add criteria and checks, or change budgets. Null removes a token, cost or time budget"""
    changes = body.given("token_budget", "cost_budget_usd", "time_budget_s")
    return _goal(goals.change_goal(service(), path.id, **changes), 200)


@api.get("/goals/<id>/advances", responses={200: Page[AdvanceView]})
def list_advances(path: ById, query: bodies.Numbered) -> Response:
    """List a goal's advances in order"""
    store = service().store
    found = store.advances(store.get(Goal, path.id).id, query.limit + 1, query.cursor or 0)
    return page(found, query.limit, AdvanceView.model_validate, lambda each: each.number)


@api.post("/goals/<id>/advance", responses={202: GoalView})
def advance_goal(path: ById) -> Response:
    """Judge the goal now, cutting a wait short"""
    return _goal(goals.advance_now(service(), path.id))


@api.post("/goals/<id>/pause", responses={202: GoalView})
def pause_goal(path: ById) -> Response:
    """Start no further run"""
    return _goal(goals.pause(service(), path.id))


@api.post("/goals/<id>/resume", responses={202: GoalView})
def resume_goal(path: ById) -> Response:
    """Judge a paused goal, and go on"""
    return _goal(goals.resume(service(), path.id))


@api.post("/goals/<id>/abandon", responses={202: GoalView})
def abandon_goal(path: ById) -> Response:
    """End the goal for good, and cancel its turn"""
    return _goal(goals.abandon(service(), path.id))


def _goal(goal: Goal, status: int = 202) -> Response:
    return reply(GoalView.model_validate(goal), status)
