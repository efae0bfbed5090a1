"""Freeing disk space."""

from flask import Response
from flask_openapi import APIBlueprint
from pydantic import BaseModel, Field

from app.supervisor.commands import workspace_jobs
from app.supervisor.maintenance.pruning import IDLE_DAYS
from app.web import tags
from app.web.bodies import Body
from app.web.exchange import reply, service

api = APIBlueprint("prune", __name__, url_prefix="/v1/prune", abp_tags=[tags.SERVICE])


class Pruning(Body):
    idle_days: float | None = Field(
        None, ge=0, le=36_500, description=f"How long a clone must have been idle. Default: {IDLE_DAYS}."
    )


class PrunedPool(BaseModel):
    pool: str
    snapshot_bytes: int = Field(description="Freed of content that no session needs.")
    package_bytes: int = Field(description="Freed of idle clones' installed packages and caches.")
    clones: int = Field(description="How many clones those were.")
    problems: list[str] = Field(description="What could not be pruned, and why.")


class PrunedView(BaseModel):
    pools: list[PrunedPool]


@api.post("", responses={200: PrunedView})
def prune(body: Pruning) -> Response:
    """Free what no session needs, and the installed packages and caches of idle clones, in every pool"""
    results = workspace_jobs.prune_pools(service(), **body.given())
    return reply(PrunedView(pools=[PrunedPool(pool=pool, **vars(each)) for pool, each in results.items()]))
