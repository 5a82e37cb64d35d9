"""The disk: paths, handoff files, Git, transcripts and watching."""
