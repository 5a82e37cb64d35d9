"""`pickup mcp`: starts the MCP server."""

import os
from importlib.util import find_spec

import click

from handoff_pickup.cli.options import read_settings
from handoff_pickup.cli.output import fail
from handoff_pickup.cli.report import USAGE


@click.command()
@click.option("--url", metavar="URL", help="Ask this service, with PICKUP_TOKEN. It must see this folder.")
def mcp(url: str | None) -> None:
    """Give a coding agent read-only tools, over MCP."""
    if find_spec("mcp") is None:
        fail('`pickup mcp` needs the MCP SDK. In a clone of Pickup, run: pip install ".[mcp]"', USAGE)
    from handoff_pickup.mcp.server import serve  # the SDK is slow to import, and `--help` loads this module

    serve(read_settings(), url, root_is_set=bool(os.environ.get("PICKUP_ROOT", "").strip()))
