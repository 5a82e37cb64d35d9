"""Lets Git scan while the handoff is parsed. In a new process, the two take about as long as each other."""

from concurrent.futures import Future, ThreadPoolExecutor

from service.facts.git import Trouble
from service.git.folders import find_top
from service.git.scan import Scan, ScanOf
from service.handoff.model import Handoff
from service.watching.watch import NO_WATCH
from service.workspace.parsed import Parser


class HeadStart:
    """Stands in for the `parse` and `scan_of` of one look. Each tree is scanned once, during that look."""

    def __init__(self, workspace: str, parse: Parser, scan_of: ScanOf) -> None:
        self._top = find_top(workspace, NO_WATCH)
        self._parse = parse
        self._scan_of = scan_of
        self._thread = ThreadPoolExecutor(1, "scan")
        self._scans: dict[str, Future[Scan | Trouble]] = {}

    def parse(self, text: str, path: str | None) -> Handoff:
        """Git starts no sooner than this, so that a missing handoff costs no scan."""
        if self._top:
            self._started(self._top)
        return self._parse(text, path)

    def scan_of(self, top: str) -> Scan | Trouble:
        return self._started(top).result()

    def _started(self, top: str) -> Future[Scan | Trouble]:
        if top not in self._scans:
            self._scans[top] = self._thread.submit(self._scan_of, top)
        return self._scans[top]
