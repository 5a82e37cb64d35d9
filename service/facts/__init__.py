"""What a look at a workspace found, as values. Nothing here touches the disk."""
