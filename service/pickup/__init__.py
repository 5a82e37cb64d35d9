"""The use cases. HTTP and the command line are thin callers of these."""

from service.pickup.application import Pickup
from service.pickup.looks import Meters

__all__ = ["Meters", "Pickup"]
