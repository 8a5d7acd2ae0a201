"""An MCP client on a bare socket. The official one costs more per call than what it would time."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}


@asynccontextmanager
async def calling(url, token):
    """One session on one kept-alive connection."""
    address = urlsplit(url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    try:
        caller = Caller(reader, writer, address, token)
        greeting = await caller.request("initialize", HELLO)
        caller.headers["mcp-protocol-version"] = greeting["protocolVersion"]
        await caller.send("POST", {"jsonrpc": "2.0", "method": "notifications/initialized"})
        yield caller
        if "mcp-session-id" in caller.headers:
            await caller.send("DELETE")
    finally:
        writer.close()


class Caller:
    def __init__(self, reader, writer, address, token):
        self.reader, self.writer, self.path = reader, writer, address.path
        self.ids = itertools.count(1)
        self.headers = {
            "host": address.netloc,
            "authorization": f"Bearer {token}",
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
        }

    async def request(self, method, params):
        number = next(self.ids)
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        headers, body = await self.send("POST", message)
        parts = [body]
        if headers["content-type"].startswith("text/event-stream"):
            parts = [line[5:] for line in body.splitlines() if line.startswith(b"data:")]
        for reply in map(json.loads, filter(bytes.strip, parts)):
            if reply.get("id") == number and "result" in reply:
                return reply["result"]
        raise AssertionError(f"No result for {method}: {body[:500]}")

    async def send(self, verb, message=None):
        body = json.dumps(message) if message else ""
        headers = self.headers | {"content-length": len(body)}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.writer.write(f"{verb} {self.path} HTTP/1.1\r\n{head}\r\n{body}".encode())
        async with asyncio.timeout(60):
            headers = await self._read_headers()
            if "mcp-session-id" in headers:
                self.headers["mcp-session-id"] = headers["mcp-session-id"]
            return headers, await self._read_body(headers)

    async def _read_headers(self):
        _, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode("latin-1").splitlines()
        fields = (line.partition(":") for line in lines)
        return {name.lower(): value.strip() for name, _, value in fields}

    async def _read_body(self, headers):
        if headers.get("transfer-encoding") != "chunked":
            return await self.reader.readexactly(int(headers.get("content-length", 0)))
        body = b""
        while size := int(await self.reader.readline(), 16):
            body += (await self.reader.readexactly(size + 2))[:-2]
        await self.reader.readline()
        return body
