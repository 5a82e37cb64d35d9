"""Works out which workspace and which handoff a caller means."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from service.errors import Problem
from service.facts.observation import Source
from service.handoff.prompt import read_prompt
from service.handoff.validation import LATEST, SNAPSHOT_NAME
from service.pathnames import HANDOFF_FOLDER, ancestors, is_absolute, is_within
from service.workspace.paths import Mount


@dataclass(frozen=True)
class Selection:
    """How a caller names a handoff."""

    workspace: str | None = None
    handoff: str | None = None
    prompt: str | None = None
    content: str | None = None


class Target(NamedTuple):
    """A selection with its paths made real. It has either a `path` or `content`."""

    workspace: str
    source: Source
    path: str | None = None
    content: str | None = None


def latest_of(workspace: str) -> Target:
    return Target(workspace, "latest", f"{workspace.rstrip('/')}/{HANDOFF_FOLDER}/{LATEST}")


def find_workspace(name: str | None, mount: Mount) -> str:
    workspace = mount.locate(name.replace("\\", "/")) if name else mount.root
    if not os.path.isdir(workspace):
        raise Problem("workspace_not_found", f"There is no folder `{(name or '.')[:300]}` under the root.")
    return workspace


def resolve(selection: Selection, mount: Mount) -> Target:
    if selection.prompt is not None:
        return _from_prompt(selection.prompt, selection.workspace, mount)
    if selection.handoff:
        return _named_file(selection.handoff, selection.workspace, "explicit", mount)
    workspace = find_workspace(selection.workspace, mount)
    if selection.content is not None:
        return Target(workspace, "content", content=selection.content)
    return latest_of(workspace)


def is_markdown(path: str) -> bool:
    return path.lower().endswith(".md")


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
    _check_is_markdown(report, base, mount)
    # Links in `.agent/handoff/<file>` stay unresolved: a linked `.agent` still belongs to this workspace.
    parent, name = os.path.split(report)
    in_handoff_folder = f"/{parent}".endswith(f"/{HANDOFF_FOLDER}")
    owner = mount.locate(parent.removesuffix(HANDOFF_FOLDER) if in_handoff_folder else parent, base)
    path = os.path.join(owner, HANDOFF_FOLDER if in_handoff_folder else "", name)
    if not workspace_name:
        base = find_workspace(owner, mount) if in_handoff_folder else _nearest_workspace(owner, mount)
    elif mount.confined and not is_within(path, base):
        raise Problem(
            "invalid_request", f"`{report[:300]}` does not lie in the workspace `{mount.name(base)}`."
        )
    return Target(base, source, path)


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


def _check_is_markdown(report: str, base: str, mount: Mount) -> None:
    """Otherwise `handoff` would let a caller of the service read any file under the root."""
    exists = os.path.lexists(mount.locate(report, base))
    if report.endswith("/") or (mount.confined and exists and not is_markdown(report)):
        raise Problem("invalid_request", "`handoff` must be a snapshot's name or the path of a .md file.")


def _nearest_workspace(folder: str, mount: Mount) -> str:
    for candidate in ancestors(folder):
        if candidate == mount.root or not is_within(candidate, mount.root):
            break
        if any(os.path.lexists(os.path.join(candidate, marker)) for marker in (HANDOFF_FOLDER, ".git")):
            return candidate
    return mount.root
