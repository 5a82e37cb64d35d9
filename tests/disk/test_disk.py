"""Whatever is read through a Disk is watched, with no further word from the reader."""

import os
import time

import pytest

from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.mount import Mount
from handoff_pickup.disk.recorder import Recorder, Watches
from handoff_pickup.disk.watches import Scope
from tests.builder import Workspace

READINGS = {
    "exists": (lambda disk, top: disk.exists(f"{top}/a/b/new"), "touch a/b/new"),
    "exists below a missing folder": (lambda disk, top: disk.exists(f"{top}/c/d"), "mkdir c; touch c/d"),
    "is_file": (lambda disk, top: disk.is_file(f"{top}/a/b/file"), "rm a/b/file"),
    "is_folder": (lambda disk, top: disk.is_folder(f"{top}/a/b"), "mv a/b a/c"),
    "version": (lambda disk, top: disk.version(f"{top}/a/b/file"), "echo more >> a/b/file"),
    "times of a folder": (lambda disk, top: disk.status(f"{top}/a/b").st_mtime_ns, "touch a/b/new"),
    "entries": (lambda disk, top: disk.subfolders(f"{top}/a/b"), "mkdir a/b/new"),
    "content": (lambda disk, top: disk.read_small(f"{top}/a/b/file"), "echo more >> a/b/file"),
    "content in a swapped folder": (
        lambda disk, top: disk.read_small(f"{top}/a/b/file"),
        "mv a old; mkdir -p a/b; echo other > a/b/file",
    ),
    "a file behind two links": (lambda disk, top: disk.version(f"{top}/to-file"), "echo more >> ../far/file"),
    "the second link": (lambda disk, top: disk.find(f"{top}/to-file"), "ln -sfn top/a/b/file ../link"),
    "a linked folder": (lambda disk, top: disk.read_small(f"{top}/to-far/file"), "echo more >> ../far/file"),
    "a swapped linked folder": (
        lambda disk, top: disk.read_small(f"{top}/to-far/file"),
        "mv ../far ../old; mkdir ../far; echo other > ../far/file",
    ),
}


@pytest.fixture
def top(root):
    place = Workspace(root / "top")
    place.write("a/b/file")
    place.sh(
        "mkdir ../far; touch ../far/file; ln -s far/file ../link; ln -s ../link to-file; ln -s ../far to-far"
    )
    time.sleep(0.03)  # a file that is newer than the reading leaves no proof
    return place


@pytest.fixture
def disk(kernel, root):
    return lambda: Disk(Mount(str(root)), recorder=Recorder(kernel, Watches(Scope())))


@pytest.mark.parametrize("is_anchored", [True, False])
@pytest.mark.parametrize(("read", "change"), READINGS.values(), ids=READINGS)
def test_a_change_to_what_was_read_ends_the_proof(kernel, top, disk, read, change, is_anchored):
    reader = disk()
    if is_anchored:
        reader.start_at(str(top.path))
    before = read(reader, top.path)
    proof = reader.recorder.proof()
    assert proof.holds()
    top.sh(change)
    kernel.drain()
    assert read(reader.unwatched, top.path) != before
    assert not proof.holds()


def test_a_write_to_a_file_that_was_only_listed_is_no_change(kernel, top, disk):
    reader = disk()
    assert [entry.name for entry in reader.entries(f"{top.path}/a/b")] == ["file"]
    top.sh("echo more >> a/b/file")
    kernel.drain()
    assert reader.recorder.proof().holds()


@pytest.mark.parametrize("name", ["nul\0/file", "lone\ud800/file", "long/" * 2000 + "file"], ids=range(3))
def test_a_path_that_no_file_can_have_is_simply_missing(top, disk, name):
    reader = disk()
    reader.start_at(str(top.path))
    assert (reader.exists(os.path.join(top.path, name)), reader.recorder.proof().holds()) == (False, True)
