"""Keeps what was read from the disk until the kernel reports a change. It knows nothing of Git."""
