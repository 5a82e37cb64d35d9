"""`pickup serve`: the only command that uses the HTTP adapter."""

import shutil

import click

from handoff_pickup.cli.options import read_settings
from handoff_pickup.cli.output import fail
from handoff_pickup.cli.report import USAGE
from handoff_pickup.demo import build_demo, calls_to_try
from handoff_pickup.git.runner import OLDEST_GIT, GitFailure, GitRunner, too_old, version_in
from handoff_pickup.settings import Settings, SettingsError


@click.command()
@click.option("--demo", is_flag=True, help="Serve a few throwaway repositories, and print calls to try.")
def serve(demo: bool) -> None:
    """Run the service. PICKUP_* variables configure it."""
    from handoff_pickup.api import server  # imported late, so that the other commands start without Flask

    settings = read_settings()

    def print_calls(url: str) -> None:
        click.echo(calls_to_try(url, settings.token))

    try:
        _check_git(settings)
        if demo:
            with server.scratch_folder("pickup-demo-") as folder:
                server.serve(build_demo(folder, settings), print_calls)
        else:
            server.serve(settings, lambda url: None)
    except (SettingsError, GitFailure) as error:
        fail(error, USAGE)


def _check_git(settings: Settings) -> None:
    """Each scan refuses an old Git too, but a server that could answer nothing should not start."""
    if not shutil.which("git"):
        raise SettingsError("Git is not installed, or not on PATH.")
    text = GitRunner(settings.git_timeout_seconds).version_text()
    if (version := version_in(text)) and version < OLDEST_GIT:
        raise SettingsError(too_old(text).detail)
