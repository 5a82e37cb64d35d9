"""Reading the disk, and keeping what was read until the kernel reports a change. It knows nothing of Git."""
