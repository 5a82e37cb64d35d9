"""Asks Git about a checkout, without writing to it or running anything that it configures."""
