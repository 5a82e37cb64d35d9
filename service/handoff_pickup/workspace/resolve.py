"""Work out which workspace and which handoff a caller means."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.mount import unreadable
from handoff_pickup.errors import Problem
from handoff_pickup.pathnames import (
    HANDOFF_FOLDER,
    LATEST,
    SNAPSHOT_NAME,
    ancestors,
    below,
    is_absolute,
    is_within,
)
from handoff_pickup.verdict.facts import Source
from handoff_pickup.workspace.places import may_be_read, place_table

AUTO = "auto"  # as `handoff`, it leaves the choice of the file to Pickup
NO_HANDOFF = "none"  # as `handoff`, for a task's first agent


@dataclass(frozen=True)
class Selection:
    """How a caller names a handoff."""

    workspace: str | None = None
    handoff: str | None = None
    prompt: str | None = None
    content: str | None = None
    task: str | None = None


class Target(NamedTuple):
    """A selection with its paths made real."""

    workspace: str
    source: Source
    path: str | None = None
    content: str | None = None
    task: str | None = None
    dismissed: frozenset[str] = frozenset()  # the keys of the handoffs that `auto` passes over

    @property
    def needs_a_choice(self) -> bool:
        return self.path is None and self.content is None


def latest_of(workspace: str) -> Target:
    return Target(workspace, "latest", f"{workspace.rstrip('/')}/{HANDOFF_FOLDER}/{LATEST}")


def auto_of(workspace: str) -> Target:
    """Make the target whose file is chosen when the workspace is observed."""
    return Target(workspace, "found")


def find_workspace(name: str | None, disk: Disk) -> str:
    workspace = _folder_named(name, disk) if name else disk.mount.root
    if not disk.is_folder(workspace):
        if any(map(disk.is_closed_folder, ancestors(workspace))):
            raise unreadable(disk.mount.name(workspace))
        raise Problem("workspace_not_found", f"There is no folder `{(name or '.')[:300]}` under the root.")
    return workspace


def _folder_named(name: str, disk: Disk) -> str:
    """Find a folder. A backslash separates folders, as on Windows, unless one really has it in its name."""
    if "\\" in name and (as_spelt := disk.find(name)) and disk.is_folder(as_spelt):
        return as_spelt
    return disk.locate(name.replace("\\", "/"))


def resolve(selection: Selection, disk: Disk) -> Target:
    if selection.task is not None:
        return Target(find_workspace(selection.workspace, disk), "found", task=selection.task)
    if selection.prompt is not None:
        return _from_prompt(selection.prompt, selection.workspace, disk)
    if selection.handoff == AUTO:
        return auto_of(find_workspace(selection.workspace, disk))
    if selection.handoff:
        return _named_file(selection.handoff, selection.workspace, "explicit", disk)
    workspace = find_workspace(selection.workspace, disk)
    if selection.content is not None:
        return Target(workspace, "content", content=selection.content)
    return latest_of(workspace)


def _from_prompt(text: str, workspace: str | None, disk: Disk) -> Target:
    from handoff_pickup.handoff.prompt import read_prompt  # most commands have no prompt

    prompt = read_prompt(text)
    if not prompt.report:
        return latest_of(find_workspace(workspace or prompt.workspace, disk))
    # An absolute path into `.agent` shows its workspace more surely than the prompt's own line does.
    names_its_workspace = is_absolute(prompt.report) and ".agent" in prompt.report
    if not workspace and not names_its_workspace:
        workspace = prompt.workspace
    return _named_file(prompt.report, workspace, "prompt", disk)


def _named_file(given: str, workspace_name: str | None, source: Source, disk: Disk) -> Target:
    base = find_workspace(workspace_name, disk)
    report = _spelt_out(given.replace("\\", "/"), base, disk)
    _check_may_be_read(report, base, disk)
    # Links in `.agent/handoff/<file>` stay unresolved: a linked `.agent` still belongs to this workspace.
    parent, name = os.path.split(report)
    in_handoff_folder = f"/{parent}".endswith(f"/{HANDOFF_FOLDER}")
    owner = disk.locate(parent.removesuffix(HANDOFF_FOLDER) if in_handoff_folder else parent, base)
    path = os.path.join(owner, HANDOFF_FOLDER if in_handoff_folder else "", name)
    if not workspace_name:
        base = find_workspace(owner, disk) if in_handoff_folder else _nearest_workspace(owner, disk)
    elif not is_within(path, base):
        path = _through_link(report, base, disk) or path
        if disk.mount.confined and not is_within(path, base):
            raise Problem(
                "invalid_request",
                f"`{report[:300]}` does not lie in the workspace `{disk.mount.name(base)}`.",
            )
    return Target(base, source, path)


def _through_link(report: str, workspace: str, disk: Disk) -> str | None:
    """Spell the path as the workspace knows it, for a place such as `thoughts/shared` that is a link."""
    on_host = below(report, disk.mount.host_root) if disk.mount.host_root and is_absolute(report) else None
    path = os.path.join(workspace, report) if on_host is None else os.path.join(disk.mount.root, on_host)
    inner = below(path, workspace)
    if inner and place_table(disk.mount.handoff_globs).holds(inner):
        return os.path.join(workspace, inner)
    return None


def _spelt_out(report: str, base: str, disk: Disk) -> str:
    """Complete a snapshot's name, which may be given without its folder and without `.md`."""
    if not report.endswith(".md") and SNAPSHOT_NAME.fullmatch(f"{report}.md"):
        report += ".md"
    if "/" in report or report == "..":
        return report
    in_folder = f"{HANDOFF_FOLDER}/{report}"
    is_only_at_the_top = disk.exists(os.path.join(base, report)) and not disk.exists(
        os.path.join(base, in_folder)
    )
    return report if is_only_at_the_top else in_folder


def _check_may_be_read(report: str, base: str, disk: Disk) -> None:
    """Refuse what is no handoff, or a caller of the service could read any file under the root."""
    real_path = disk.locate(report, base)
    is_markdown = report.lower().endswith(".md")  # where a link of that name leads is checked on reading
    is_data = not real_path.lower().endswith(".md") and may_be_read(real_path, disk)
    is_refused = disk.mount.confined and disk.exists(real_path) and not (is_markdown or is_data)
    if report.endswith("/") or is_refused:
        raise Problem(
            "invalid_request",
            "`handoff` must be a name in `.agent/handoff/` or the path of a .md file. "
            "JSON and YAML are read only where tools keep handoffs.",
        )


def _nearest_workspace(folder: str, disk: Disk) -> str:
    for candidate in ancestors(folder):
        if candidate == disk.mount.root or not is_within(candidate, disk.mount.root):
            break
        if any(disk.exists(os.path.join(candidate, marker)) for marker in (HANDOFF_FOLDER, ".git")):
            return candidate
    return disk.mount.root
