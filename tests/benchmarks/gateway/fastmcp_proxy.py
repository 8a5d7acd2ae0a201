"""FastMCP's proxy at its fastest: one kept upstream session, no sessions of its own, JSON replies.

Usage, in FastMCP's own environment: fastmcp_proxy.py UPSTREAM PORT
"""

import sys

import uvloop
from fastmcp import Client
from fastmcp.server import create_proxy


async def serve(upstream, port):
    async with Client(upstream) as client:
        await create_proxy(client).run_http_async(
            host="127.0.0.1",
            port=port,
            stateless_http=True,
            json_response=True,
            show_banner=False,
            log_level="warning",
        )


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], int(sys.argv[2])))
