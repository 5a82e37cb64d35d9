"""Read the PICKUP_* environment variables, and check them once at start-up."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any

from handoff_pickup.digests import digest_of

FIRST_ROOT_FILE = "first-root"


class SettingsError(Exception):
    """A setting, or something that it names, that keeps Pickup from starting."""


def _path(text: str) -> str:
    return os.path.realpath(os.path.expanduser(text))


def _folder(text: str) -> str:
    if not os.path.isdir(path := _path(text)):
        raise ValueError(f"must be a folder, and {path} is not one")
    return path


def _file(text: str) -> str:
    if not os.path.exists(path := _path(text)) or os.path.isdir(path):
        raise ValueError(f"must be a file, and {path} is not one")
    return path


def _host_path(text: str) -> str:
    if not re.match(r"[/\\]|[A-Za-z]:[/\\]", text):  # /home/me, \\server\share or C:\Users
        raise ValueError(f"must be an absolute path (in compose, so must WORKSPACE), and {text} is not one")
    return text


def _bind(text: str) -> str:
    match = re.fullmatch(r"(?:\[[0-9a-fA-F:.]+\]|[\w.-]+):([0-9]{1,5})", text)
    if not match or int(match[1]) > 65535:
        raise ValueError("must be HOST:PORT, such as 127.0.0.1:8000")
    return text


def _between(low: int, high: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not low <= int(text) <= high:
            raise ValueError(f"must be a whole number from {low} to {high}")
        return int(text)

    return read


def _token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("must be printable ASCII with no spaces, since it travels in a header")
    return text


def host_name(host: str) -> str:
    """Return the name in a `Host` header, in lower case and without its port or brackets."""
    if bracketed := re.fullmatch(r"\[(.*)\](?::[0-9]*)?", host):  # [::1]:8000
        return bracketed[1].lower()
    if named := re.fullmatch(r"([^:]*?)\.?(?::[0-9]*)?", host):  # example.com:8000, example.com.
        return named[1].lower()
    return host.lower()  # ::1


def _hosts(text: str) -> frozenset[str]:
    return frozenset(host_name(name) for name in text.replace(",", " ").split())


def _database_url(text: str) -> str:
    url = re.sub(r"^postgres(?:ql)?://", "postgresql+psycopg://", text)
    is_sqlite_file = re.match(r"sqlite:///(?!:memory:).", url)
    if not (is_sqlite_file or url.startswith("postgresql+psycopg://")):
        raise ValueError("must start with postgresql:// or be sqlite:///FILE")
    return url


def _globs(text: str) -> tuple[str, ...]:
    globs = tuple(glob.strip().removeprefix("./") for glob in text.split(",") if glob.strip())
    for glob in globs:
        if {"", ".", ".."} & set(glob.split("/")):
            raise ValueError(
                f"must be globs of files in a workspace, such as notes/*.md, and {glob} is not one"
            )
    return globs


def _auto_or_off(text: str) -> bool:
    if text.lower() not in ("auto", "off"):
        raise ValueError("must be auto or off")
    return text.lower() == "auto"


def _autocrlf(text: str) -> str:
    if text.lower() not in ("true", "input", "false"):
        raise ValueError("must be true, input or false")
    return text.lower()


@dataclass(frozen=True)
class Settings:
    """The settings. A field that is annotated with a reader is the variable `PICKUP_<NAME>`.

    A reader turns the variable's text into the value, or raises a ValueError that says what it must be.
    """

    root: Annotated[str, _folder]
    host_root: Annotated[str | None, _host_path] = None
    transcript_root: Annotated[str | None, _folder] = None
    host_transcript_root: Annotated[str | None, _host_path] = None
    bind: Annotated[str, _bind] = "127.0.0.1:8000"
    workers: Annotated[int, _between(1, 64)] = 2
    git_excludes: Annotated[str | None, _file] = None
    git_timeout_seconds: Annotated[int, _between(1, 600)] = 20
    token: Annotated[str | None, _token] = None
    approver_token: Annotated[str | None, _token] = None
    allowed_hosts: Annotated[frozenset[str], _hosts] = frozenset()
    state_dir: Annotated[str | None, _path] = None  # None for a one-off command, which writes nothing
    state_home: str | None = None  # holds every root's default state folder; None if one was given
    database_url: Annotated[str | None, _database_url] = None
    watch: Annotated[bool, _auto_or_off] = True
    discovery_depth: Annotated[int, _between(0, 12)] = 3
    handoff_globs: Annotated[tuple[str, ...], _globs] = ()
    records: Annotated[bool, _auto_or_off] = True
    git_autocrlf: Annotated[str | None, _autocrlf] = None


_READERS = {
    field.name: reader for field in fields(Settings) for reader in getattr(field.type, "__metadata__", ())
}
VARIABLES = {f"PICKUP_{name.upper()}": name for name in _READERS}


def load_settings(environ: Mapping[str, str]) -> Settings:
    """Read the settings, and report all faults together. An empty variable, as compose passes, is unset."""
    values: dict[str, Any] = {"root": _path(".")}
    faults = []
    for variable, name in VARIABLES.items():
        if text := environ.get(variable, "").strip():
            try:
                values[name] = _READERS[name](text)
            except ValueError as error:
                faults.append(f"{variable} {error}.")
    if "host_transcript_root" in values and not environ.get("PICKUP_TRANSCRIPT_ROOT"):
        faults.append("PICKUP_HOST_TRANSCRIPT_ROOT needs PICKUP_TRANSCRIPT_ROOT.")
    if "token" in values and values["token"] == values.get("approver_token"):
        faults.append("PICKUP_APPROVER_TOKEN must differ from PICKUP_TOKEN, which the agents may know.")
    if faults:
        raise SettingsError("\n".join(faults))
    if "state_dir" not in values:
        home = values["state_home"] = _path(f"{environ.get('XDG_STATE_HOME') or '~/.local/state'}/pickup")
        values["state_dir"] = default_state_dir(home, values["root"], has_sqlite="database_url" not in values)
    return Settings(**values)


def default_state_dir(home: str, root: str, *, has_sqlite: bool = True) -> str:
    """Give `home` itself to the first root that keeps its claims there, and any other a folder in it."""
    try:
        with open(os.path.join(home, FIRST_ROOT_FILE), "rb") as file:
            first_root = os.fsdecode(file.read())
    except OSError:
        first_root = ""
    if first_root == root or (has_sqlite and not first_root):
        return home
    return os.path.join(home, "roots", f"{os.path.basename(root)[:40]}-{digest_of([root])[:16]}")
