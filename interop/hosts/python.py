"""A host on the Python SDK. Its arguments are a URL, or a command. It prints what it saw."""

import asyncio
import json
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client


async def answer(context, params):
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def main(command, *args):
    progress = []

    async def on_progress(done, total, message):
        progress.append(done)

    if command.startswith("http://"):
        transport = streamable_http_client(command)
    else:
        transport = stdio_client(StdioServerParameters(command=command, args=list(args)))
    async with transport as (read, write, *_), ClientSession(read, write, elicitation_callback=answer) as session:
        await session.initialize()
        seen = {"schemas": [tool.inputSchema for tool in (await session.list_tools()).tools]}
        for name in ("pay", "send", "ask"):
            seen[name] = (await session.call_tool(name, progress_callback=on_progress)).content[0].text
    print(json.dumps({**seen, "progress": progress}))


asyncio.run(main(*sys.argv[1:]))
