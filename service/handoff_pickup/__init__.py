"""Pickup: may an agent take over this workspace from this handoff, and what must it know?"""

__version__ = "0.1.0"
