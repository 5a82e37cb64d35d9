"""The version of the Git that the tests run."""

import subprocess

import pytest

from service.git.versions import version_in

GIT_VERSION = version_in(subprocess.check_output(["git", "version"], text=True))


def needs_git(*version):
    """Skips a test whose repository the installed Git cannot make."""
    if version > GIT_VERSION:
        pytest.skip(f"it needs Git {version[0]}.{version[1]}")
