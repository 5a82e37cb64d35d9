"""Leases on working trees, and their store."""
