"""Every operation. Importing a module of routes registers them."""

from handoff_pickup.api import (
    approval_routes,
    board,
    claim_routes,
    fleet_routes,
    service_routes,
    verdict_routes,
)
from handoff_pickup.api.operation import OPERATIONS

__all__ = [
    "OPERATIONS",
    "approval_routes",
    "board",
    "claim_routes",
    "fleet_routes",
    "service_routes",
    "verdict_routes",
]
