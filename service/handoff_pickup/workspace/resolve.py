"""Works out which workspace and which handoff a caller means."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from handoff_pickup.disk.files import is_closed_folder
from handoff_pickup.disk.mount import Mount, unreadable
from handoff_pickup.errors import Problem
from handoff_pickup.handoff.prompt import read_prompt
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


class Target(NamedTuple):
    """A selection with its paths made real. It has a `path` or `content`, unless it is `auto_of`."""

    workspace: str
    source: Source
    path: str | None = None
    content: str | None = None


def latest_of(workspace: str) -> Target:
    return Target(workspace, "latest", f"{workspace.rstrip('/')}/{HANDOFF_FOLDER}/{LATEST}")


def auto_of(workspace: str) -> Target:
    """Its file is chosen when the workspace is looked at."""
    return Target(workspace, "found")


def find_workspace(name: str | None, mount: Mount) -> str:
    workspace = _folder_named(name, mount) if name else mount.root
    if not os.path.isdir(workspace):
        if any(map(is_closed_folder, ancestors(workspace))):
            raise unreadable(mount.name(workspace))
        raise Problem("workspace_not_found", f"There is no folder `{(name or '.')[:300]}` under the root.")
    return workspace


def _folder_named(name: str, mount: Mount) -> str:
    """A backslash separates folders, as on Windows, unless a folder really has one in its name."""
    if "\\" in name and (as_spelt := mount.find(name)) and os.path.isdir(as_spelt):
        return as_spelt
    return mount.locate(name.replace("\\", "/"))


def resolve(selection: Selection, mount: Mount) -> Target:
    if selection.prompt is not None:
        return _from_prompt(selection.prompt, selection.workspace, mount)
    if selection.handoff == AUTO:
        return auto_of(find_workspace(selection.workspace, mount))
    if selection.handoff:
        return _named_file(selection.handoff, selection.workspace, "explicit", mount)
    workspace = find_workspace(selection.workspace, mount)
    if selection.content is not None:
        return Target(workspace, "content", content=selection.content)
    return latest_of(workspace)


def _from_prompt(text: str, workspace: str | None, mount: Mount) -> Target:
    prompt = read_prompt(text)
    if not prompt.report:
        return latest_of(find_workspace(workspace or prompt.workspace, mount))
    # An absolute path into `.agent` shows its workspace more surely than the prompt's own line does.
    names_its_workspace = is_absolute(prompt.report) and ".agent" in prompt.report
    if not workspace and not names_its_workspace:
        workspace = prompt.workspace
    return _named_file(prompt.report, workspace, "prompt", mount)


def _named_file(given: str, workspace_name: str | None, source: Source, mount: Mount) -> Target:
    base = find_workspace(workspace_name, mount)
    report = _spelt_out(given.replace("\\", "/"), base)
    _check_may_be_read(report, base, mount)
    # Links in `.agent/handoff/<file>` stay unresolved: a linked `.agent` still belongs to this workspace.
    parent, name = os.path.split(report)
    in_handoff_folder = f"/{parent}".endswith(f"/{HANDOFF_FOLDER}")
    owner = mount.locate(parent.removesuffix(HANDOFF_FOLDER) if in_handoff_folder else parent, base)
    path = os.path.join(owner, HANDOFF_FOLDER if in_handoff_folder else "", name)
    if not workspace_name:
        base = find_workspace(owner, mount) if in_handoff_folder else _nearest_workspace(owner, mount)
    elif not is_within(path, base):
        path = _through_link(report, base, mount) or path
        if mount.confined and not is_within(path, base):
            raise Problem(
                "invalid_request", f"`{report[:300]}` does not lie in the workspace `{mount.name(base)}`."
            )
    return Target(base, source, path)


def _through_link(report: str, workspace: str, mount: Mount) -> str | None:
    """The path as the workspace knows it, for a place such as `thoughts/shared` that links elsewhere."""
    on_host = below(report, mount.host_root) if mount.host_root and is_absolute(report) else None
    path = os.path.join(workspace, report) if on_host is None else os.path.join(mount.root, on_host)
    inner = below(path, workspace)
    if inner and place_table(mount.handoff_globs).holds(inner):
        return os.path.join(workspace, inner)
    return None


def _spelt_out(report: str, base: str) -> str:
    """A snapshot may be named without its folder and without `.md`."""
    if not report.endswith(".md") and SNAPSHOT_NAME.fullmatch(f"{report}.md"):
        report += ".md"
    if "/" in report or report == "..":
        return report
    in_folder = f"{HANDOFF_FOLDER}/{report}"
    is_only_at_the_top = os.path.lexists(os.path.join(base, report)) and not os.path.lexists(
        os.path.join(base, in_folder)
    )
    return report if is_only_at_the_top else in_folder


def _check_may_be_read(report: str, base: str, mount: Mount) -> None:
    """Otherwise `handoff` would let a caller of the service read any file under the root."""
    real_path = mount.locate(report, base)
    is_markdown = report.lower().endswith(".md")  # where a link of that name leads is checked on reading
    is_data = not real_path.lower().endswith(".md") and may_be_read(real_path, mount)
    is_refused = mount.confined and os.path.lexists(real_path) and not (is_markdown or is_data)
    if report.endswith("/") or is_refused:
        raise Problem(
            "invalid_request",
            "`handoff` must be a snapshot's name or the path of a .md file. "
            "JSON and YAML are read only where tools keep handoffs.",
        )


def _nearest_workspace(folder: str, mount: Mount) -> str:
    for candidate in ancestors(folder):
        if candidate == mount.root or not is_within(candidate, mount.root):
            break
        if any(os.path.lexists(os.path.join(candidate, marker)) for marker in (HANDOFF_FOLDER, ".git")):
            return candidate
    return mount.root
