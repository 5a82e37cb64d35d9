"""The `pickup` command and its report formats."""
