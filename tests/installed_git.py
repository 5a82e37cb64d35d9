"""The Git that the tests run: its version, and scripts that stand in for it."""

import os
import shutil
import subprocess

import pytest

from handoff_pickup.git.runner import version_in

GIT_VERSION = version_in(subprocess.check_output(["git", "version"], text=True))


def needs_git(*version):
    """Skips a test whose repository the installed Git cannot make."""
    if version > GIT_VERSION:
        pytest.skip(f"it needs Git {version[0]}.{version[1]}")


def path_with_git_after(script, folder):
    """A PATH whose `git` runs this shell script first, and then the installed Git."""
    git = folder / "git"
    git.write_text(f'#!/bin/sh\n{script}\nexec {shutil.which("git")} "$@"\n')
    git.chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"
