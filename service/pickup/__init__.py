"""The use cases, with every rule about consent, paging and claims. HTTP and the command line call these."""

from service.pickup.application import Check, Pickup, UncommittedWork, WorkBeforeHandoff
from service.pickup.looks import Meters
from service.pickup.paging import Page, PageRequest

__all__ = ["Check", "Meters", "Page", "PageRequest", "Pickup", "UncommittedWork", "WorkBeforeHandoff"]
