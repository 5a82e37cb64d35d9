"""Chooses the handoff for `handoff=auto`."""

from dataclasses import dataclass

from service.git.scan import ScanOf
from service.watching.watch import Watch
from service.workspace.paths import Mount
from service.workspace.resolve import Target


@dataclass(frozen=True)
class Choice:
    target: Target
    alternatives: tuple[str, ...] = ()
    is_guess: bool = False


def choose(target: Target, mount: Mount, scan_of: ScanOf, watch: Watch) -> Choice:
    return Choice(target)
