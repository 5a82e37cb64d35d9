"""Keep the Prometheus metrics. No label depends on the workspaces or on what a client sends."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from handoff_pickup.app.observations import Meters

_REGISTRY = CollectorRegistry()
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20)
_METHODS = {"GET", "HEAD", "POST", "DELETE", "OPTIONS"}

_requests = Counter(
    "pickup_requests", "Requests answered.", ["method", "route", "status"], registry=_REGISTRY
)
_request_seconds = Histogram(
    "pickup_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=_REGISTRY
)
_decisions = Counter("pickup_decisions", "Decisions given by /v1/pickup.", ["decision"], registry=_REGISTRY)
_scans = Counter("pickup_scans", "Looks at the disk.", registry=_REGISTRY)
_kept_answers = Counter(
    "pickup_kept_answers", "Looks that a kept or shared scan answered.", registry=_REGISTRY
)
_git_seconds = Histogram(
    "pickup_git_seconds", "Time in each Git process.", buckets=_SECONDS, registry=_REGISTRY
)


def _count_answer(was_kept: bool) -> None:
    if was_kept:
        _kept_answers.inc()
    else:
        _scans.inc()


METERS = Meters(git_finished=_git_seconds.observe, answered=_count_answer)


def count_request(method: str, route: str, status: int, seconds: float, decision: object) -> None:
    _requests.labels(method if method in _METHODS else "other", route, status).inc()
    _request_seconds.labels(route).observe(seconds)
    if decision:
        _decisions.labels(decision).inc()


def exposition() -> bytes:
    """Return the metrics as text. Under gunicorn, sum those that each worker writes to a folder."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(_REGISTRY)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
