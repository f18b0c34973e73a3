"""A Python client that repeats a keyed call, then changes it. Its argument is a URL."""

import asyncio
import json
import sys

from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client


async def main(url):
    async with streamable_http_client(url) as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()
        print(*(await session.list_tools()).tools[0].inputSchema["properties"])
        for item in ("tea", "tea", "milk"):
            result = await session.call_tool("order", {"item": item, "idempotency_key": "k"})
            said = json.loads(result.content[0].text)["error"]["code"] if result.isError else result.structuredContent["number"]
            print(said, "replayed" if (result.meta or {}).get("replayed") else "new")


asyncio.run(main(sys.argv[1]))
