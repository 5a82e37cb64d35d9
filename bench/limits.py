"""Time and memory as handoffs and transcripts grow. Part of `make bench`. Linux only."""

import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

from bench.common import children, median, megabytes, seconds, use_plain_git
from handoff_pickup import limits
from handoff_pickup.handoff.parse import parse
from tests.builder import SAMPLES, Workspace
from tests.server import Server


def handoffs():
    front, title, body = (SAMPLES / "261224-1730-cart-totals.md").read_text().partition("# Handoff")
    for times in (1, 10, 100):
        text = front + title + "".join(body.replace("src/", f"src{number}/") for number in range(times))
        elapsed = median(partial(parse, text), 9)
        tracemalloc.start()
        parse(text)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(
            f"reading a handoff of {len(text.encode()) / 1000:6.1f} kB: {elapsed * 1000:7.1f} ms, "
            f"{peak / 1e6:5.2f} MB"
        )


def hostile_handoffs():
    """Each fills the largest handoff with what would make a careless pattern take quadratic time."""
    shapes = [
        ("Branch: ", "a-"),
        ("", "Branch: a, " * 50 + "\n"),
        ("", "All a " * 90 + "\n"),
        ("## ", "next "),
        ("## Next\n### ", "✅ ("),
        ("## Next\n- ", "*"),
        ("**Done (", "a) "),
        ("", ". The next "),
        ("", "## Next\n- " + "a step to take " * 5 + "\n"),
        ("", "分支，" * 100 + "\n"),
        ("## Next\n", "- a\n"),
        ("", "the work is a " * 40 + "\n"),
        ("## Dead ends\n", "### a\n- b\n"),
    ]
    slowest = max(
        seconds(partial(parse, start + piece * (limits.HANDOFF_BYTES // len(piece.encode()))))
        for start, piece in shapes
    )
    print(f"the slowest of {len(shapes)} hostile handoffs of 256 KiB: {slowest:.1f} s")


def transcripts(folder):
    shop = Workspace.make(folder / "shop")
    shop.hand_off(more=f"transcript: {folder}/log.jsonl\n")
    with Server(root=folder, transcript_root=folder, workers=1) as server:
        (worker,) = children(server.process.pid)
        lookup = {"workspace": "shop", "authorized": True, "reason": "benchmark", "query": "needle"}
        for shape, line in (("short lines", b"x" * 99 + b"\n"), ("one line", b"x" * 100)):
            with (folder / "log.jsonl").open("wb") as file:
                file.writelines([line * 100_000] * 100 + [b" needle\n"])
            before = megabytes(worker, "VmHWM")
            started = time.perf_counter()
            _, excerpt = server.call("POST", "/v1/transcript", lookup)
            elapsed = time.perf_counter() - started
            assert "needle" in excerpt["lines"][0]["text"]
            print(
                f"the end of a 1 GB transcript, {shape}: {elapsed:.2f} s, "
                f"{megabytes(worker, 'VmHWM') - before:+.0f} MB"
            )


if __name__ == "__main__":
    handoffs()
    hostile_handoffs()
    with tempfile.TemporaryDirectory(prefix="pickup-bench-") as scratch:
        use_plain_git(scratch)
        transcripts(Path(scratch))
