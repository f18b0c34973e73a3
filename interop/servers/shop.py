"""The shop's tools, for the Python SDK and for FastMCP. shop_test.go describes them."""

import asyncio
import os

from harness import record


def order(quantity: int) -> str:
    record("order")
    if quantity > 10:
        raise ValueError("OUT_OF_RANGE: order at most 10")
    return "ordered"


def charge(idempotency_key: str) -> str:
    if record("charge", idempotency_key) == 1:
        raise RuntimeError("wait_busy: the till is in use")
    return "charged"


def buggy() -> str:
    record("buggy")
    customer: dict[str, str] = {}
    return customer["name"]


def leaky() -> str:
    record("leaky")
    raise ConnectionError(os.environ["LEAKY_MESSAGE"])


async def slow() -> str:
    record("slow")
    await asyncio.Event().wait()
    return "never"


def die() -> str:
    record("die")
    os._exit(1)


def die_once(idempotency_key: str) -> str:
    if record("die_once", idempotency_key) == 1:
        os._exit(1)
    return "survived"


def hours() -> str:
    return "9 to 5"


TOOLS = (order, charge, buggy, leaky, slow, die, die_once)
