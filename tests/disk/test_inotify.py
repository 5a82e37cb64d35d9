"""Which events count as a change, and what happens when a folder cannot be watched."""

import errno
import mmap
import os
import re
import time
from contextlib import closing
from pathlib import Path

import pytest

from handoff_pickup.disk.cache import open_inotify
from handoff_pickup.disk.watches import _MOST_NAMES, ChangedFiles, Scope, Unwatchable, WatchedFolder

inotify = pytest.importorskip("handoff_pickup.disk.inotify", reason="inotify is Linux only")


def add(kernel, scope, folder):
    """False if the folder cannot be watched."""
    try:
        if watched := kernel.add(scope, str(folder)):
            watched.is_read_whole = True
    except Unwatchable:
        return False
    return True


def watching(kernel, *folders):
    scope = Scope(used_at=time.monotonic())
    assert all(add(kernel, scope, folder) for folder in folders)
    return scope


def noticed(kernel, scope, action):
    """What the scope makes of the action: "layout", "content" or None."""
    kernel.drain()
    generation, layout_generation = scope.generation, scope.layout_generation
    action()
    kernel.drain()
    if scope.generation <= generation:
        return None
    return "layout" if scope.layout_generation > layout_generation else "content"


def refuse_watches(monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(inotify.INotify, "add_watch", refuse)


ACTIONS = {
    "write": (lambda top: (top / "file").write_text("new"), "content"),
    "chmod": (lambda top: (top / "file").chmod(0o755), "content"),
    "delete": (lambda top: (top / "file").unlink(), "content"),
    "link": (lambda top: (top / "link").symlink_to("file"), "content"),
    "move out": (lambda top: (top / "file").rename(top.parent / "file"), "content"),
    "move in": (lambda top: (top.parent / "outside").rename(top / "new"), "content"),
    "new folder": (lambda top: (top / "folder").mkdir(), "layout"),
    "new ignore rules": (lambda top: (top / ".gitignore").touch(), "layout"),
    "move the folder": (lambda top: top.rename(f"{top}.moved"), "layout"),
    "read": (lambda top: (top / "file").read_text(), None),
    "touch a split index": (lambda top: os.utime(top / "sharedindex.1"), None),
    "write a split index": (lambda top: (top / "sharedindex.1").write_text("new"), "content"),
}


@pytest.mark.parametrize("name", ACTIONS)
def test_each_kind_of_change_is_counted_every_time(kernel, root, name):
    action, expected = ACTIONS[name]
    scope = Scope()
    for top in (root / "first", root / "second"):
        top.mkdir()
        for file in (top / "file", top / "sharedindex.1", root / "outside"):
            file.touch()
        assert add(kernel, scope, str(top))
        assert noticed(kernel, scope, lambda top=top: action(top)) == expected


@pytest.mark.parametrize("name", [".git", "gitdir", ".agent", "handoff"])
def test_a_link_that_can_lead_to_other_folders_changes_the_layout(kernel, root, name):
    assert noticed(kernel, watching(kernel, root), lambda: (root / name).symlink_to("elsewhere")) == "layout"


def test_a_write_counts_while_the_file_is_still_open(kernel, root):
    with open(root / "log", "wb", buffering=0) as file:
        assert noticed(kernel, watching(kernel, root), lambda: file.write(b"line")) == "content"


def test_a_write_through_mmap_counts_once_the_file_is_closed(kernel, root):
    def write():
        with open(root / "file", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
            memory[:] = b"new"

    (root / "file").write_text("old")
    assert noticed(kernel, watching(kernel, root), write) == "content"


def test_a_change_counts_in_each_scope_that_watches_the_folder_and_in_no_other(kernel, folders):
    scopes = [watching(kernel, folder) for folder in (folders[0], folders[0], folders[1])]
    Path(folders[0], "file").touch()
    kernel.drain()
    assert [scope.generation > 0 for scope in scopes] == [True, True, False]


def test_an_overflow_of_the_queue_counts_in_every_scope(kernel, folders):
    scopes = [watching(kernel, folder) for folder in folders]
    kernel._apply(inotify.Event(wd=-1, mask=inotify.flags.Q_OVERFLOW, cookie=0, name=""))
    assert [(scope.generation, scope.layout_generation) for scope in scopes] == [(1, 1)] * 3


def test_each_outdating_counts(kernel):
    scope = Scope()
    assert [noticed(kernel, scope, lambda: kernel.outdate(scope)) for _ in range(3)] == ["content"] * 3


def test_a_released_scope_is_out_of_date_and_the_others_go_on_watching(kernel, root):
    released, other = watching(kernel, root), watching(kernel, root)
    assert noticed(kernel, released, lambda: kernel.release(released)) == "layout"
    assert noticed(kernel, released, (root / "a").touch) is None
    assert noticed(kernel, other, (root / "b").touch) == "content"


def test_a_scope_can_be_released_before_the_deletion_of_its_folder_is_drained(kernel, folders):
    scope = watching(kernel, folders[0])
    os.rmdir(folders[0])
    assert (noticed(kernel, scope, lambda: kernel.release(scope)), scope.folders) == ("layout", {})


def test_the_cap_counts_a_folder_once_and_a_deleted_one_no_longer(kernel, root, folders, monkeypatch):
    monkeypatch.setattr(inotify, "MOST_WATCHES", 2)
    scope = watching(kernel, folders[0], folders[0], folders[1])
    assert not add(kernel, scope, folders[2])
    assert noticed(kernel, scope, lambda: os.rmdir(folders[0])) == "layout"
    assert [add(kernel, scope, folders[2]), add(kernel, scope, str(root))] == [True, False]


def test_a_release_frees_all_of_the_scopes_watches(kernel, folders, monkeypatch):
    monkeypatch.setattr(inotify, "MOST_WATCHES", len(folders))
    kernel.release(watching(kernel, *folders))
    assert len(watching(kernel, *folders).folders) == len(folders)


def test_at_the_cap_only_idle_scopes_give_up_their_watches(kernel, folders, monkeypatch):
    monkeypatch.setattr(inotify, "MOST_WATCHES", 2)
    idle, busy = watching(kernel, folders[0]), watching(kernel, folders[1])
    idle.used_at -= 2 * inotify._IDLE_SECONDS
    new = watching(kernel, folders[2])
    assert (idle.generation, busy.generation) == (1, 0)
    assert noticed(kernel, new, Path(folders[2], "file").touch) == "content"


@pytest.mark.parametrize("name", ["missing", "file", "long" * 100], ids=["missing", "a file", "too long"])
def test_a_path_that_is_no_folder_needs_no_watch(kernel, root, name):
    (root / "file").touch()
    assert watching(kernel, root / name).folders == {}


@pytest.mark.parametrize("may_enter", [True, False])
def test_a_folder_that_refuses_a_watch_is_safe_only_if_nothing_in_it_can_be_read(
    kernel, root, monkeypatch, may_enter
):
    refuse_watches(monkeypatch, errno.EACCES)  # file modes would not stop a test that runs as root
    if not may_enter:
        monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert add(kernel, Scope(), str(root)) is not may_enter


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.ENOMEM])
def test_a_folder_is_unwatchable_when_the_kernel_has_no_room(kernel, root, monkeypatch, number):
    refuse_watches(monkeypatch, number)
    assert not add(kernel, Scope(), str(root))


def test_a_file_system_that_is_not_known_to_be_local_is_unwatchable(kernel, root, monkeypatch):
    monkeypatch.setattr(inotify, "_LOCAL_FILE_SYSTEMS", {})
    assert [add(kernel, Scope(), str(path)) for path in (root, root / "missing")] == [False, True]


def test_a_write_counts_only_if_the_file_was_read_whatever_its_case(kernel, root):
    for name in ("Read", "other", "unread"):
        (root / name).touch()
    scope = Scope()
    watched = kernel.add(scope, str(root))
    watched.note_read("rEAD")
    watched.note_read("other")
    writes = [noticed(kernel, scope, (root / name).touch) for name in ("Read", "other", "unread")]
    assert writes == ["content", "content", None]
    assert noticed(kernel, scope, (root / "unread").unlink) == "content"


def test_a_folder_with_many_read_files_counts_as_read_whole():
    watched = WatchedFolder("/folder")
    for number in range(_MOST_NAMES):
        watched.note_read(str(number))
    assert not watched.was_read("unread")
    watched.note_read("one more")
    assert watched.was_read("unread")


@pytest.mark.parametrize("is_moved", [True, False])
def test_a_changed_file_is_named_only_if_its_folder_has_one_path(kernel, root, folders, is_moved):
    scope, changed = watching(kernel, folders[0]), ChangedFiles()
    (os.rename if is_moved else os.symlink)(folders[0], root / "new")
    add(kernel, scope, root / "new")
    kernel.start_reading(scope, changed)
    assert noticed(kernel, scope, (root / "new/file").touch) == "content"
    assert changed.paths() == ({str(root / "new/file")} if is_moved else None)


def test_a_folder_that_had_two_paths_may_still_have_them(kernel, root, folders):
    scope = watching(kernel, folders[0])
    (root / "link").symlink_to(folders[0])
    add(kernel, scope, root / "link")
    (root / "link").rename(root / "moved")
    assert kernel.add(scope, str(root / "moved")).has_other_path


def test_a_file_whose_name_matters_changes_the_layout_when_it_comes_or_goes(root):
    with closing(inotify.NamedFilesInotify(lambda name: name == "HANDOFF.md")) as kernel:
        scope, file = watching(kernel, root), root / "HANDOFF.md"
        actions = (file.touch, file.touch, file.unlink, (root / "other").touch)
        assert [noticed(kernel, scope, each) for each in actions] == [
            "layout",
            "content",
            "layout",
            "content",
        ]


@pytest.mark.parametrize(
    ("call", "number", "remedy"),
    [
        ("__init__", errno.EMFILE, "No inotify instance is left, .* fs.inotify.max_user_instances.$"),
        ("add_watch", errno.ENOSPC, "No inotify watch is left, .* fs.inotify.max_user_watches.$"),
        (None, None, "A worker watches at most 0 folders, .* Serve a smaller PICKUP_ROOT.$"),
    ],
)
def test_a_limit_is_logged_with_its_remedy(kernel, root, monkeypatch, caplog, call, number, remedy):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    inotify._warn_once.cache_clear()
    if call:
        monkeypatch.setattr(inotify.INotify, call, refuse)
    else:
        monkeypatch.setattr(inotify, "MOST_WATCHES", 0)
    assert not (open_inotify() if call == "__init__" else add(kernel, Scope(), root))
    assert [bool(re.match(remedy, message)) for message in caplog.messages] == [True]
