"""Reads a repository's configuration, and finds what in it must be overridden."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from service.git.folders import Boundary
from service.git.runner import GitFailure, GitRunner
from service.git.versions import too_old
from service.settings import Settings
from service.watching.watch import Watch

EXCLUDES_FILE = "core.excludesfile"
ATTRIBUTES_FILE = "core.attributesfile"
AUTOCRLF = "core.autocrlf"

_LIST = ("config", "-z", "--list", "--show-scope", "--show-origin")
_REPOSITORY_SCOPES = ("local", "worktree")
_DEFAULT_FILE_NAMES = {EXCLUDES_FILE: "ignore", ATTRIBUTES_FILE: "attributes"}
_OPTIONAL = ":(optional)"  # before a path, it means "only if that exists"
_INSTALL_PREFIX = "%(prefix)/"


@dataclass(frozen=True)
class HostSettings:
    """They stand in for the host's global and system configuration, which a container lacks."""

    excludes: str | None = None
    autocrlf: str | None = None

    @classmethod
    def of(cls, settings: Settings) -> "HostSettings":
        return cls(settings.git_excludes, settings.git_autocrlf)


@dataclass(frozen=True)
class Config:
    own: dict[str, str]  # the repository's
    operators: dict[str, str]  # the global and the system configuration
    sources: frozenset[str]  # every file that was read, or would be if it existed

    @property
    def values(self) -> dict[str, str]:
        return self.operators | self.own


def read_config(runner: GitRunner, top: str, location: Mapping[str, str]) -> Config:
    """Refuses a Git that is too old. So this must come before any call that could run a program."""
    try:
        fields = runner.run(top, _LIST, location, {}).fields
    except GitFailure as failure:
        if "show-scope" not in failure.trouble.detail:  # an option since Git 2.26
            raise
        fields = []
    if "command" not in fields[::3]:  # the scope of the settings that the runner gives to every call
        raise too_old(runner.version_text())
    own: dict[str, str] = {}
    operators: dict[str, str] = {}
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
        if key in _DEFAULT_FILE_NAMES and value.removeprefix(_OPTIONAL).startswith(_INSTALL_PREFIX):
            value = value.replace(_INSTALL_PREFIX, _install_prefix(runner), 1)
        settings = own if scope in _REPOSITORY_SCOPES else operators
        settings[key] = value
    return Config(own, operators, frozenset(sources))


def _install_prefix(runner: GitRunner) -> str:
    """Only Git knows where it is installed. It expands the default of a setting that is not set."""
    question = (
        "config",
        "--file",
        os.devnull,
        "--type=path",
        "--default",
        _INSTALL_PREFIX,
        "--get",
        "no.such",
    )
    return os.path.join(runner.run("/", question, {}, {}).text, "")


def overrides_for(
    config: Config, top: str, boundary: Boundary, host: HostSettings, watch: Watch
) -> dict[str, str]:
    overrides = _programs_switched_off(config)
    for key, default_name in _DEFAULT_FILE_NAMES.items():
        hosts = host.excludes if key == EXCLUDES_FILE else None
        default = hosts or _user_file(default_name)
        own = _own_rule_file(config.own[key], default, top, boundary, watch) if key in config.own else None
        operators = hosts or config.operators.get(key, default)
        overrides[key] = own or _operators_rule_file(operators, default, top, watch)
        watch.file(overrides[key])
    if host.autocrlf and AUTOCRLF not in config.own:
        overrides[AUTOCRLF] = host.autocrlf
    return overrides


def _own_rule_file(setting: str, default: str, top: str, boundary: Boundary, watch: Watch) -> str | None:
    """None if it lies outside the root, where a repository may not make Pickup read."""
    if setting in ("", os.devnull):
        return os.devnull
    path = boundary.find(os.path.expanduser(setting.removeprefix(_OPTIONAL)), top)
    return path and _unless_optional_and_missing(setting, path, default, watch)


def _operators_rule_file(setting: str, default: str, top: str, watch: Watch) -> str:
    path = os.path.join(top, os.path.expanduser(setting.removeprefix(_OPTIONAL) or os.devnull))
    return _unless_optional_and_missing(setting, path, default, watch)


def _unless_optional_and_missing(setting: str, path: str, default: str, watch: Watch) -> str:
    """`git status` then takes its default file, and not the value of an earlier configuration file."""
    watch.file(path)
    return default if setting.startswith(_OPTIONAL) and not os.path.exists(path) else path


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
