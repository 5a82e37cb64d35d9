"""How the servers start Git. It is apart from the runner, since GitPython is slow to import."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import cast

# Unless told to be quiet, GitPython fails at import when Git is missing. We report that ourselves.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
from git.cmd import Git
from git.exc import GitCommandNotFound


@contextmanager
def start_with_gitpython(
    command: list[str], folder: str, variables: Mapping[str, str]
) -> Iterator["subprocess.Popen[bytes]"]:
    try:
        # GitPython kills the process when this handle is dropped.
        handle = Git(folder).execute(
            command, as_process=True, istream=subprocess.PIPE, env=variables, start_new_session=True
        )
    except GitCommandNotFound as error:
        raise OSError(str(error.__cause__ or error)) from None
    yield cast("subprocess.Popen[bytes]", handle.proc)
