"""What the Go tests give a Python server: a ledger and a listening socket."""

import os
import socket
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp


def record(tool: str, key: str = "") -> int:
    """Note that a tool's handler ran, and return how often it has under that key."""
    ledger, line = Path(os.environ["LEDGER"]), f"{tool} {key}"
    with ledger.open("a") as file:
        print(line, file=file)
    return ledger.read_text().splitlines().count(line)


def listen(app: ASGIApp) -> None:
    """Serve HTTP on the loopback socket that the test passed as descriptor 3."""
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket.socket(fileno=3)])
