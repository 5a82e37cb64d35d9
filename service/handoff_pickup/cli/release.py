"""`pickup release`: an operator frees a claim."""

import click

from handoff_pickup.app.pickup import Pickup
from handoff_pickup.cli.options import read_settings
from handoff_pickup.cli.output import fail, safe_text
from handoff_pickup.cli.report import NOT_CHECKED, USAGE
from handoff_pickup.errors import Problem
from handoff_pickup.logs import configure_logs
from handoff_pickup.settings import SettingsError


@click.command()
@click.argument("workspace")
def release(workspace: str) -> None:
    """Free a claim whose holder is lost. Run it on the server, with the server's settings."""
    # Imported late, so that the other commands start without SQLAlchemy.
    from handoff_pickup.store.claims import Store
    from handoff_pickup.store.database import Database

    configure_logs()
    settings = read_settings()
    try:
        freed = Pickup(settings, Store(Database(settings))).claims.free(workspace)
    except SettingsError as error:
        fail(error, USAGE)
    except Problem as problem:
        fail(problem.detail, NOT_CHECKED)
    if freed.claim:
        message = f"Freed `{freed.tree}`, which {freed.claim.holder} held with fence {freed.claim.fence}."
    else:
        message = f"`{freed.tree}` is not claimed."
    click.echo(safe_text(message))
