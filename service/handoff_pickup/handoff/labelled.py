"""The metadata of another tool's handoff, read from frontmatter keys, labelled lines and table rows."""

import re
from datetime import UTC

from handoff_pickup.handoff.frontmatter import Frontmatter
from handoff_pickup.handoff.git_phrases import dirtiness
from handoff_pickup.handoff.git_statements import recorded_branch_and_head
from handoff_pickup.handoff.labelled_facts import LabelledFact, labelled_facts
from handoff_pickup.handoff.model import Metadata, RecordedGit
from handoff_pickup.handoff.outline import Block
from handoff_pickup.handoff.places import place_blocks
from handoff_pickup.handoff.times import read_time
from handoff_pickup.handoff.vocabulary import Fact

_ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:[\\/]")


def read_labelled(frontmatter: Frontmatter, blocks: list[Block]) -> Metadata:
    placed = list(place_blocks(blocks))
    facts = list(labelled_facts(frontmatter, placed))
    values = _first_values(facts)
    recorded = recorded_branch_and_head(facts, placed)
    git = RecordedGit(recorded.branch, recorded.head, dirtiness(values.get("tree", "")))
    created = read_time(values["created"]) if "created" in values else None
    workspace = values.get("workspace", "")
    return Metadata(
        created=created.replace(tzinfo=created.tzinfo or UTC) if created else None,
        workspace=workspace if _ABSOLUTE_PATH.match(workspace) else None,
        task=values.get("task"),
        git=None if git == RecordedGit() else git,
    )


def _first_values(facts: list[LabelledFact]) -> dict[Fact, str]:
    """The first value of each fact. The state of the tree counts only if it says clean or dirty."""
    values: dict[Fact, str] = {}
    for place, fact, value in facts:
        if place.scope != "foreign" and value and (fact != "tree" or dirtiness(value) is not None):
            values.setdefault(fact, value.strip("`*\"' "))
    return values
