from handoff_pickup.git.status import parse_porcelain, unreadable_paths
from handoff_pickup.verdict.facts import Change


def tracked(code, path, head="aaa", index="aaa"):
    return f"1 {code} N... 100644 100644 100644 {head} {index} {path}"


def test_each_kind_of_line_becomes_a_change():
    status = parse_porcelain(
        [
            *("# branch.oid 1234", "# branch.head fix/cart"),
            tracked(".M", "with space.py"),
            tracked("MM", "twice.py", index="bbb"),
            tracked("D.", "old.py", head="ccc"),
            tracked("A.", "new.py", index="ccc"),
            tracked("D.", "uncached.py"),
            "u UU N... 100644 100644 100644 100644 aaa bbb ccc both sides.py",
            *("? uncached.py", "? notes.txt"),
        ]
    )
    assert (status.branch, status.head, status.changed_content_only) == (
        "fix/cart",
        "1234",
        {"with space.py"},
    )
    assert list(status.changes.values()) == [
        Change("with space.py", "modified"),
        Change("twice.py", "modified", staged="bbb"),
        Change("old.py", "deleted"),
        Change("new.py", "renamed", renamed_from="old.py"),
        Change("uncached.py", "modified"),
        Change("both sides.py", "conflicted"),
        Change("notes.txt", "untracked"),
    ]


def test_unreadable_paths_are_the_workspaces_and_not_the_operators():
    stderr = (
        "warning: unable to access '/home/dev/.config/git/ignore': Permission denied\n"
        "warning: could not open directory 'docs/': Permission denied\n"
        "src/cart.py: Input/output error\n"
    )
    assert unreadable_paths(stderr) == ["docs/", "src/cart.py"]
