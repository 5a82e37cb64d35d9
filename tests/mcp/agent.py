"""The SDK's own client, on a real `pickup mcp`, for tests that are not asynchronous."""

import os
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.server import PROGRAM


class Agent:
    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    def tools(self):
        return self.portal.call(self.client.list_tools).tools

    def start(self, tool, **arguments):
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def call(self, tool, **arguments):
        return self.start(tool, **arguments).result()

    def quoted(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content["quoted"]

    def error(self, tool, **arguments):
        """The problem, which the text must name too."""
        result = self.call(tool, **arguments)
        assert result.is_error, result.content[0].text
        problem = result.structured_content["quoted"]
        assert problem["code"] in result.content[0].text
        assert problem["detail"] in result.content[0].text
        return problem


@contextmanager
def agent_in(folder, *arguments, mode="auto", **settings):
    environment = os.environ | {f"PICKUP_{name.upper()}": str(value) for name, value in settings.items()}
    command = StdioServerParameters(command=PROGRAM, args=["mcp", *arguments], cwd=folder, env=environment)
    faults = []

    async def note_fault(message):
        if isinstance(message, Exception):
            faults.append(message)

    client = Client(command, mode=mode, read_timeout_seconds=60, message_handler=note_fault)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)
    assert faults == [], "standard output held something other than the protocol"
