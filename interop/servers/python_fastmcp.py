"""The shop on FastMCP. The argument is "stdio" or "http"."""

import sys

from fastmcp import FastMCP

import shop
from harness import listen

server = FastMCP("shop")
for tool in shop.TOOLS:
    server.tool(tool)
server.resource("shop://hours")(shop.hours)

if sys.argv[1] == "stdio":
    server.run(show_banner=False)
else:
    listen(server.http_app())
