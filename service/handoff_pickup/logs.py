"""Log one JSON object a line on standard error, for Pickup, gunicorn and every library."""

import json
import logging
import sys
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from handoff_pickup.redaction import redact

# These members never hold a user's text, so they need no redacting.
_FIXED_MEMBERS = {"level", "timestamp", "method", "route", "decision"}


def _render(_logger: Any, _method: str, event: EventDict) -> str:
    for key, value in event.items():
        if isinstance(value, str) and _may_hold_secret(key, value):
            event[key] = redact(value)
    return json.dumps(event, default=str)


def _may_hold_secret(key: str, value: str) -> bool:
    if key == "event":  # a library's message can quote anything
        return value != "request"
    return key not in _FIXED_MEMBERS


def configure_logs() -> None:
    shared: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, _render],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    for_others: list[Processor] = [*shared, structlog.stdlib.ExtraAdder(allow=["workspace"])]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=_render, foreign_pre_chain=for_others))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
