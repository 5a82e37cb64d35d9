"""Runs the use cases in this process, on the folders and files that a command line names."""

import os
from dataclasses import dataclass, replace

from handoff_pickup.app.pickup import Pickup
from handoff_pickup.cli.text_input import STANDARD_INPUT, read_text
from handoff_pickup.pathnames import HANDOFF_FOLDER, is_within
from handoff_pickup.settings import Settings
from handoff_pickup.workspace.resolve import AUTO, Selection


@dataclass(frozen=True)
class Local:
    """The use cases, and the handoff to call them with."""

    pickup: Pickup
    selection: Selection


def local_workspace(settings: Settings, workspace: str | None, handoff: str | None) -> Local:
    """For `WORKSPACE` and `--handoff`. Without PICKUP_ROOT, the workspace is its own root."""
    content = None
    if handoff == STANDARD_INPUT:
        content = read_text(handoff)
        handoff = None
    elif handoff and handoff != AUTO and os.path.exists(handoff):
        workspace = workspace or _workspace_holding(handoff)
        handoff = os.path.abspath(handoff)
    folder = workspace or _default_workspace(settings)
    if os.path.isdir(folder):
        folder = os.path.realpath(folder)
        if not os.environ.get("PICKUP_ROOT"):
            settings = replace(settings, root=folder, host_root=None)
    return Local(_pickup(settings), Selection(folder, handoff, content=content))


def local_file(file: str) -> Local:
    """For one file. In a handoff folder it is read in place, to be compared with the files beside it."""
    workspace = _workspace_holding(file)
    if workspace and os.path.isfile(file):
        selection = Selection(".", handoff=f"{HANDOFF_FOLDER}/{os.path.basename(file)}")
    else:
        selection = Selection(".", content=read_text(file))
    root = os.path.realpath(workspace or os.path.dirname(os.path.abspath(file)))
    return Local(_pickup(Settings(root)), selection)


def _pickup(settings: Settings) -> Pickup:
    """It writes nothing, needs no store, and follows Git wherever the checkout leads."""
    return Pickup(replace(settings, state_dir=None, watch=False), confined=False)


def _default_workspace(settings: Settings) -> str:
    return os.getcwd() if is_within(os.getcwd(), settings.root) else settings.root


def _workspace_holding(file: str) -> str | None:
    """`/code/shop/` for `/code/shop/.agent/handoff/latest.md`. None for a file outside a handoff folder."""
    folder = os.path.dirname(os.path.abspath(file))
    return folder.removesuffix(HANDOFF_FOLDER) if folder.endswith(f"/{HANDOFF_FOLDER}") else None
