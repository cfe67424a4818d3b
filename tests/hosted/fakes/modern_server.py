"""A server made with the MCP SDK, which refuses the handshake of the protocols before 2026-07-28."""

import socket
import sys

import uvicorn
from mcp import MCPError
from mcp.server import MCPServer


async def refuse_initialize(context, call_next):
    if context.method == "initialize":
        raise MCPError(-32022, "Unsupported protocol version", {"supported": ["2026-07-28"], "requested": "older"})
    return await call_next(context)


server = MCPServer("modern", version="7.1", middleware=[refuse_initialize])


@server.tool()
def echo(text: str) -> str:
    return text


if __name__ == "__main__" and sys.argv[1:]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
elif __name__ == "__main__":
    server.run()
