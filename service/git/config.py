"""Reads a repository's configuration, and finds what in it must be overridden."""

import os
from dataclasses import dataclass

from service.git.folders import Boundary
from service.watching.watch import Watch

LIST_CONFIG = ("config", "-z", "--list", "--show-scope", "--show-origin")
EXCLUDES_FILE = "core.excludesfile"
ATTRIBUTES_FILE = "core.attributesfile"

_REPOSITORY_SCOPES = ("local", "worktree")
_DEFAULT_FILE_NAMES = {EXCLUDES_FILE: "ignore", ATTRIBUTES_FILE: "attributes"}


@dataclass(frozen=True)
class Config:
    values: dict[str, str]  # of the two settings that name a rule file, only the repository's own
    operator_files: dict[str, str]  # those two, as the global or system configuration has them
    sources: frozenset[str]  # every file that was read, or would be if it existed


def parse_config(fields: list[str], top: str) -> Config:
    """`fields` is the output of LIST_CONFIG."""
    values: dict[str, str] = {}
    operator_files: dict[str, str] = {}
    sources = {
        os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig"),
        _user_file("config"),
    }
    for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if not origin.startswith("file:"):  # Pickup's own overrides
            continue
        key, _, value = setting.partition("\n")
        source = os.path.join(top, origin.removeprefix("file:"))
        sources.add(source)
        if key.startswith("include") and key.endswith(".path"):
            sources.add(os.path.join(os.path.dirname(source), os.path.expanduser(value)))
        if key in _DEFAULT_FILE_NAMES and scope not in _REPOSITORY_SCOPES:
            operator_files[key] = value or os.devnull
        else:
            values[key] = value
    return Config(values, operator_files, frozenset(sources))


def overrides_for(
    config: Config, top: str, boundary: Boundary, excludes: str | None, watch: Watch
) -> dict[str, str]:
    """`excludes` is PICKUP_GIT_EXCLUDES, which stands in for the operator's global ignore file."""
    overrides = _programs_switched_off(config)
    operator_files = config.operator_files | ({EXCLUDES_FILE: excludes} if excludes else {})
    for key, default_name in _DEFAULT_FILE_NAMES.items():
        # The repository's own choice counts only if it stays inside the root.
        own = config.values.get(key) and boundary.find(os.path.expanduser(config.values[key]), top)
        operators = os.path.expanduser(operator_files.get(key, _user_file(default_name)))
        overrides[key] = own or os.path.join(top, operators)
        watch.file(overrides[key])
    return overrides


def _programs_switched_off(config: Config) -> dict[str, str]:
    """Filters and hooks have names of the repository's choosing, so each is switched off by name."""
    overrides: dict[str, str] = {}
    for key in config.values:
        driver = key.rpartition(".")[0]
        if driver.startswith("filter."):
            overrides |= {f"{driver}.{step}": "" for step in ("clean", "smudge", "process")}
            overrides[f"{driver}.required"] = "false"
        elif driver.startswith("hook."):
            overrides[f"{driver}.enabled"] = "false"
    return overrides


def _user_file(name: str) -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", name)
