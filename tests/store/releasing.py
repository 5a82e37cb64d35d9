"""Run `pickup release` in this process."""

from unittest import mock

from tests.cli.running import run


def release_as_operator(workspace, settings):
    with mock.patch("handoff_pickup.cli.servers.configure_logs"):  # it would outlast the command
        return run("release", workspace, env=settings)
