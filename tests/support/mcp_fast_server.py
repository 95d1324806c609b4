"""A server on FastMCP, or on the copy of it in the SDK 1.x: `python FILE stdio|sessions|stateless`.

On HTTP, it prints its address.
"""

import socket
import sys

import uvicorn

try:
    from fastmcp import Context, FastMCP

    IS_OLD = False
except ImportError:
    from mcp.server.fastmcp import Context, FastMCP

    IS_OLD = True

how = sys.argv[1]
options = {"stateless_http": how == "stateless"}
server = FastMCP("sums", **(options if IS_OLD else {}))


@server.tool()
async def add(a: int, b: int, context: Context) -> int:
    await context.report_progress(1, 1)
    return a + b


@server.tool()
def fail() -> None:
    raise ValueError("Out of paper.")


@server.resource("notes://today")
def notes() -> str:
    return "Buy milk."


if how == "stdio":
    server.run(**({} if IS_OLD else {"show_banner": False}))
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    app = server.streamable_http_app() if IS_OLD else server.http_app(**options)
    uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none")).run([listener])
