"""Whether the handoff says that its task is finished, or blocked."""

from service.handoff.model import Body, TaskState
from service.handoff.outline import Block
from service.handoff.sections import Sections


def read_task_state(blocks: list[Block], sections: Sections, body: Body) -> TaskState:
    return TaskState()
