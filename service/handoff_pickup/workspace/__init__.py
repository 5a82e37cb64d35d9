"""A workspace on the disk: its paths, its handoffs, and one look at both."""
