"""Importing a module of routes registers them. Their order here is their order in the spec."""

# isort: off
from service.api import verdict_routes, fleet_routes, claim_routes, service_routes, board
from service.api.operation import OPERATIONS

__all__ = ["OPERATIONS", "board", "claim_routes", "fleet_routes", "service_routes", "verdict_routes"]
