"""The document: reading and validating a handoff. Nothing here touches the disk."""
