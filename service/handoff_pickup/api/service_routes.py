"""The routes about the service itself."""

from handoff_pickup import __version__
from handoff_pickup.api import metrics
from handoff_pickup.api.operation import Call, Reply, json_reply, operation
from handoff_pickup.schemas import outputs

_HEALTHY = json_reply({"status": "ok", "version": __version__})


@operation("GET", "/livez", "getLiveness", "service", output=outputs.Health, public=True)
def livez(_call: Call) -> Reply:
    """Is the process up?

    Checks nothing else.
    """
    return _HEALTHY


@operation(
    "GET",
    "/readyz",
    "getReadiness",
    "service",
    output=outputs.Health,
    errors=("not_ready", "store_unavailable"),
    public=True,
)
def readyz(call: Call) -> Reply:
    """Can it give verdicts and take claims?

    The root must be readable, and the claim store must take a write.
    """
    call.pickup.check_ready()
    return _HEALTHY


@operation("GET", "/metrics", "getMetrics", "service", text_types=("text/plain",))
def prometheus(_call: Call) -> Reply:
    """Read the metrics

    In Prometheus's text format, summed over the workers.
    """
    return Reply(metrics.exposition(), "text/plain; version=0.0.4; charset=utf-8")
