"""The shop on the Python SDK. The argument is "stdio" or "http"."""

import sys

from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.utilities.func_metadata import ArgModelBase

import shop
from harness import listen

# The SDK drops undeclared arguments silently, and has no option to reject them.
ArgModelBase.model_config["extra"] = "forbid"

server = FastMCP("shop", log_level="WARNING")
for tool in shop.TOOLS:
    server.tool()(tool)
server.resource("shop://hours")(shop.hours)

if sys.argv[1] == "stdio":
    server.run()
else:
    listen(server.streamable_http_app())
