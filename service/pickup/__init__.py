"""The use cases, with every rule about consent, paging and claims. HTTP and the command line call these."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from service.pickup.application import Pickup
    from service.pickup.looks import Meters
    from service.pickup.paging import Page, PageRequest
    from service.pickup.reader import Check, UncommittedWork, WorkBeforeHandoff

__all__ = ["Check", "Meters", "Page", "PageRequest", "Pickup", "UncommittedWork", "WorkBeforeHandoff"]

_MODULE_OF = {
    "Check": "reader",
    "Meters": "looks",
    "Page": "paging",
    "PageRequest": "paging",
    "Pickup": "application",
    "UncommittedWork": "reader",
    "WorkBeforeHandoff": "reader",
}


def __getattr__(name: str) -> object:
    """Imports a name when it is asked for, so that a command can use one module without loading them all."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
