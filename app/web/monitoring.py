"""Health, readiness and Prometheus metrics."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from flask import Blueprint, Response, jsonify
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from app.build import BUILD_HEADER, build_id
from app.core.failures import Unavailable
from app.core.goal import Goal
from app.store.records import Session
from app.web.exchange import hub, service

blueprint = Blueprint("monitoring", __name__)


@blueprint.after_request
def name_the_build(response: Response) -> Response:
    response.headers[BUILD_HEADER] = build_id()
    return response


@blueprint.get("/healthz")
def healthz() -> Response:
    return jsonify(status="ok")


@blueprint.get("/readyz")
def readyz() -> tuple[Response, int]:
    parts = _parts()
    workers = 0
    with suppress(Unavailable):
        workers = service().redis.count_workers()
    states = {name: "ok" if up else "down" for name, up in parts.items()}
    return jsonify(**states, workers=workers), 200 if all(parts.values()) else 503


@blueprint.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(Snapshot()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class Snapshot(Collector):
    """Read from the record and from Redis, so that every web process reports the same."""

    def collect(self) -> Iterator[Metric]:
        store, redis = service().store, service().redis
        yield _gauge("up", "Whether a part answers.", "part", dict(_parts()))
        yield GaugeMetricFamily("autopilot_listeners", "Listeners on this web process.", hub().listeners)
        with suppress(Unavailable):
            yield _gauge("sessions", "Sessions by status.", "status", store.count_by_status(Session))
            yield _gauge("goals", "Goals by status.", "status", store.count_by_status(Goal))
        with suppress(Unavailable):
            yield GaugeMetricFamily("autopilot_workers", "Connected workers.", redis.count_workers())
            finished = CounterMetricFamily(
                "autopilot_turns_finished", "Turns by outcome.", labels=["outcome"]
            )
            for outcome, count in redis.count_outcomes().items():
                finished.add_metric([outcome], count)
            yield finished
            lengths = {pool: redis.queue_length(pool) for pool in service().settings.pools}
            yield _gauge("queued_tasks", "Tasks that no worker has taken yet.", "pool", lengths)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"autopilot_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def _parts() -> dict[str, bool]:
    return {
        "database": _answers(service().store.probe),
        "redis": _answers(service().redis.probe) and hub().connected,
    }


def _answers(probe: Callable[[], None]) -> bool:
    try:
        probe()
    except Unavailable:
        return False
    return True
