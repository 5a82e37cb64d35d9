"""Which handoff is meant (R1, R2), its text and what lies beside it, or what there is instead (R3)."""

import glob
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from service import limits
from service.errors import Problem
from service.facts.observation import Source
from service.files import open_regular
from service.handoff.model import Handoff
from service.handoff.parse import decode, normalized, parse
from service.handoff.prompt import read_prompt
from service.handoff.validation import LATEST, SNAPSHOT_NAME, Surroundings
from service.pathnames import HANDOFF_FOLDER, ancestors, is_absolute, is_within
from service.watching.watch import Watch
from service.workspace.paths import Mount

_OTHER_TOOLS = (
    "*.md",
    "docs/*.md",
    ".claude/*.md",
    ".*/handoffs/*.md",
    "handoffs/*.md",
    "docs/handoffs/*.md",
    "thoughts/shared/handoffs/*.md",
    "thoughts/shared/handoffs/*/*.md",
    ".planning/*.md",
    ".planning/phases/*/*.md",
    ".planning/milestones/*/*/*.md",
)
_COPIES_TRIED = 50
_USUAL_LENGTH = 32_768
_parse_again = lru_cache(maxsize=64)(parse)  # a scan mostly follows an edit to something else
_OTHER_NAME = re.compile(r"hand[-_]?(?:off|over)|continue-here|whats-next|交接", re.IGNORECASE)


@dataclass(frozen=True)
class Selection:
    """How a caller names a handoff."""

    workspace: str | None = None
    handoff: str | None = None
    prompt: str | None = None
    content: str | None = None


@dataclass(frozen=True)
class Target:
    workspace: str
    source: Source
    path: str | None = None
    content: str | None = None


@lru_cache(maxsize=4096)
def latest_of(workspace: str) -> Target:
    return Target(workspace, "latest", os.path.join(workspace, HANDOFF_FOLDER, LATEST))


@dataclass(frozen=True)
class Snapshot:
    name: str
    task: str | None
    local_time: str | None


@dataclass(frozen=True)
class Document:
    handoff: Handoff
    around: Surroundings
    written_ns: int | None = None


def find_workspace(name: str | None, mount: Mount) -> str:
    workspace = mount.locate(name.replace("\\", "/")) if name else mount.root
    if not os.path.isdir(workspace):
        raise Problem("workspace_not_found", f"There is no folder `{(name or '.')[:300]}` under the root.")
    return workspace


def resolve(selection: Selection, mount: Mount) -> Target:
    name, report = selection.workspace, selection.handoff
    source: Source = "explicit"
    if selection.prompt is not None:
        prompt, source = read_prompt(selection.prompt), "prompt"
        report = prompt.report
        if not name and not (report and is_absolute(report) and ".agent" in report):
            name = prompt.workspace
    if not report:
        workspace = find_workspace(name, mount)
        if selection.content is not None:
            return Target(workspace, "content", content=selection.content)
        return latest_of(workspace)

    base, report = find_workspace(name, mount), report.replace("\\", "/")
    if SNAPSHOT_NAME.fullmatch(f"{report}.md") and not report.endswith(".md"):
        report += ".md"
    if "/" not in report and report != "..":
        in_folder = f"{HANDOFF_FOLDER}/{report}"
        if os.path.lexists(os.path.join(base, in_folder)) or not os.path.lexists(os.path.join(base, report)):
            report = in_folder
    found = mount.locate(report, base)
    if report.endswith("/") or (mount.confined and os.path.lexists(found) and not _is_markdown(report)):
        raise Problem("invalid_request", "`handoff` must be a snapshot's name or the path of a .md file.")
    # Links in the last three parts stay unresolved: a linked `.agent` still belongs to this workspace.
    owner, marker, file = re.split(r"((?:^|/)\.agent/handoff/(?=[^/]+$)|/?(?=[^/]+$))", report, maxsplit=1)
    folder = mount.locate(owner or ("/" if marker.startswith("/") else "."), base)
    path = os.path.join(folder, marker.strip("/"), file)
    if name and not is_within(path, base) and mount.confined:
        raise Problem(
            "invalid_request", f"`{report[:300]}` does not lie in the workspace `{mount.name(base)}`."
        )
    if not name:
        base = find_workspace(folder, mount) if marker.strip("/") else _owner(folder, mount)
    return Target(base, source, path)


def _is_markdown(path: str) -> bool:
    return path.lower().endswith(".md")


def _owner(folder: str, mount: Mount) -> str:
    for candidate in ancestors(folder):
        if candidate == mount.root or not is_within(candidate, mount.root):
            break
        if any(os.path.lexists(os.path.join(candidate, marker)) for marker in (HANDOFF_FOLDER, ".git")):
            return candidate
    return mount.root


def list_snapshots(workspace: str, mount: Mount) -> list[Snapshot]:
    """Newest first, by the time in the name. Files named otherwise come last."""
    folder = mount.locate(HANDOFF_FOLDER, workspace)
    try:
        names = [name for name in os.listdir(folder) if name.endswith(".md")]
    except PermissionError:
        raise _unreadable(HANDOFF_FOLDER) from None
    except OSError:
        return []
    names = [name for name in names if name != LATEST and os.path.isfile(os.path.join(folder, name))]
    return [_snapshot(name) for name in sorted(names, key=snapshot_order, reverse=True)]


def snapshot_order(name: str) -> tuple[bool, str]:
    return SNAPSHOT_NAME.fullmatch(name) is not None, name


def _snapshot(name: str) -> Snapshot:
    match = SNAPSHOT_NAME.fullmatch(name)
    if not match:
        return Snapshot(name, None, None)
    try:
        time = datetime.fromisoformat(f"20{match[1].replace('-', 'T')}").isoformat(timespec="minutes")
    except ValueError:
        time = None
    return Snapshot(name, match[2], time)


def read_document(target: Target, mount: Mount, watch: Watch) -> Document:
    folder = os.path.join(target.workspace, HANDOFF_FOLDER)
    watch.file(target.workspace)
    watch.route(target.workspace, os.path.join(folder, LATEST))
    name = twin = written_ns = None
    if target.path is None:
        handoff = parse(decode((target.content or "").encode("utf-8", "surrogatepass")))
    else:
        try:
            text, written_ns = _read(target.path, target.workspace, mount, watch)
        except PermissionError:
            raise _unreadable(os.path.relpath(target.path, target.workspace)) from None
        except OSError as error:
            raise _not_found(target.path, target.workspace, mount, error) from None
        if os.path.dirname(target.path).endswith(f"/{HANDOFF_FOLDER}"):
            name = os.path.basename(target.path)
        handoff = (_parse_again if len(text) < _USUAL_LENGTH else parse)(
            text, in_handoff_folder=name is not None
        )
        if name and (other := _twin(target, name, handoff, mount, watch)):
            twin, written_ns = other[0], min(written_ns, other[1])
    snapshots = (
        list_snapshots(target.workspace, mount) if mount.find(HANDOFF_FOLDER, target.workspace) else []
    )
    elsewhere = _other_workspace(handoff, target.workspace, mount, watch)
    return Document(
        handoff, Surroundings(name, twin, tuple(each.name for each in snapshots), elsewhere), written_ns
    )


def _read(path: str, workspace: str, mount: Mount, watch: Watch) -> tuple[str, int]:
    watch.route(workspace, path)
    real_path = mount.locate(os.path.relpath(path, workspace), workspace)
    watch.route(workspace, real_path)
    if mount.confined and not _is_markdown(real_path):
        raise OSError(0, "not a Markdown file")
    with open_regular(real_path) as file:
        # Timed before reading, and by the ctime too, since an mtime can be set to the future.
        status = os.fstat(file.fileno())
        return decode(file.read(limits.HANDOFF_BYTES + 1)), min(status.st_mtime_ns, status.st_ctime_ns)


def _twin(target: Target, name: str, handoff: Handoff, mount: Mount, watch: Watch) -> tuple[str, int] | None:
    """The other copy of the same handoff, if there is one."""
    other = handoff.metadata.snapshot if name == LATEST else LATEST
    if not other or other == name or re.search(r"[/\\\0]", other):
        return None
    try:
        path = os.path.join(os.path.dirname(target.path or ""), other)
        text, written_ns = _read(path, target.workspace, mount, watch)
    except (OSError, Problem):
        return None
    is_same_handoff = name == LATEST or re.search(rf"(?m)^snapshot\W+{re.escape(name)}", text)
    return (normalized(text), written_ns) if is_same_handoff else None


def _other_workspace(handoff: Handoff, workspace: str, mount: Mount, watch: Watch) -> str | None:
    recorded = handoff.metadata.workspace
    found = mount.find(recorded) if recorded and is_absolute(recorded) else None
    if not found or found == workspace or not is_within(found, mount.root):
        return None
    watch.file(found)
    return mount.name(found) if os.path.isdir(found) else None


def _unreadable(path: str) -> Problem:
    return Problem(
        "unreadable", f"`{path}` is not readable. Run Pickup as a user who may read the workspace."
    )


def _not_found(path: str, workspace: str, mount: Mount, error: OSError) -> Problem:
    snapshots = list_snapshots(workspace, mount)
    others = [] if snapshots else _other_handoffs(workspace, mount)
    cause = "does not exist" if isinstance(error, FileNotFoundError) else f"cannot be used ({error.strerror})"
    if snapshots:
        advice = "Choose one of the snapshots and pass its name as `handoff`."
    elif others:
        advice = f"There are no snapshots. Pass another tool's file as `handoff`: {', '.join(others[:5])}."
    else:
        advice = "This workspace has no snapshots."
    return Problem(
        "handoff_not_found",
        f"`{os.path.relpath(path, workspace)[:300]}` {cause}. {advice}",
        snapshots=[vars(snapshot) for snapshot in snapshots[: limits.LISTED_PATHS]],
        snapshots_total=len(snapshots),
        other_handoffs=others[: limits.LISTED_PATHS],
    )


def find_copy(text: str, workspace: str, mount: Mount, watch: Watch) -> str | None:
    """The file in one of the usual places that holds this very text."""
    for path in _other_handoffs(workspace, mount)[:_COPIES_TRIED]:
        with suppress(OSError, Problem):
            if normalized(_read(os.path.join(workspace, path), workspace, mount, watch)[0]) == text:
                return path
    return None


def _other_handoffs(workspace: str, mount: Mount) -> list[str]:
    found = []
    for pattern in _OTHER_TOOLS:
        for path in sorted(glob.glob(pattern, root_dir=workspace, include_hidden=True), reverse=True):
            if _OTHER_NAME.search(path) and os.path.isfile(mount.find(path, workspace) or ""):
                found.append(path)
    return found
