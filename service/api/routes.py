"""Every operation. Importing a module of routes registers them."""

from service.api import board, claim_routes, fleet_routes, service_routes, verdict_routes
from service.api.operation import OPERATIONS

__all__ = ["OPERATIONS", "board", "claim_routes", "fleet_routes", "service_routes", "verdict_routes"]
