"""HTTP and MCP on a bare socket. The usual clients cost more per call than what they would time."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager, closing
from urllib.parse import urlsplit

HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}


@asynccontextmanager
async def calling(url, token):
    """One session on one kept-alive connection."""
    with closing(Caller(url, token)) as caller:
        greeting = await caller.request("initialize", HELLO)
        caller.headers["mcp-protocol-version"] = greeting["protocolVersion"]
        await caller.send("POST", caller.path, INITIALIZED)
        yield caller
        if "mcp-session-id" in caller.headers:
            await caller.send("DELETE", caller.path)


class Connection:
    """Kept alive between requests. If the server closes it as idle, it opens again."""

    def __init__(self, url, headers):
        self.address, self.writer = urlsplit(url), None
        self.headers = {"host": self.address.netloc} | headers

    def close(self):
        if self.writer:
            self.writer.close()

    async def send(self, verb, path, message=None):
        """The reply's status, headers and body."""
        if not self.writer or self.reader.at_eof():
            self.close()
            address = self.address.hostname, self.address.port
            self.reader, self.writer = await asyncio.open_connection(*address)
        body = json.dumps(message) if message else ""
        headers = self.headers | {"content-length": len(body)}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.writer.write(f"{verb} {path} HTTP/1.1\r\n{head}\r\n{body}".encode())
        async with asyncio.timeout(60):
            status, headers = await self._read_head()
            return status, headers, await self._read_body(headers)

    async def _read_head(self):
        first, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode("latin-1").splitlines()
        fields = (line.partition(":") for line in lines)
        return int(first.split()[1]), {name.lower(): value.strip() for name, _, value in fields}

    async def _read_body(self, headers):
        if headers.get("transfer-encoding") != "chunked":
            return await self.reader.readexactly(int(headers.get("content-length", 0)))
        chunks = []
        while size := int(await self.reader.readline(), 16):
            chunks.append((await self.reader.readexactly(size + 2))[:-2])
        await self.reader.readline()
        return b"".join(chunks)


class Caller(Connection):
    def __init__(self, url, token):
        accepted = {"accept": "application/json, text/event-stream"}
        super().__init__(url, json_headers(token) | accepted)
        self.path, self.ids = self.address.path, itertools.count(1)

    async def request(self, method, params):
        number = next(self.ids)
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        status, headers, body = await self.send("POST", self.path, message)
        assert status == 200, body[:500]
        if "mcp-session-id" in headers:
            self.headers["mcp-session-id"] = headers["mcp-session-id"]
        parts = [body]
        if headers["content-type"].startswith("text/event-stream"):
            parts = [line[5:] for line in body.splitlines() if line.startswith(b"data:")]
        for reply in map(json.loads, filter(bytes.strip, parts)):
            if reply.get("id") == number and "result" in reply:
                return reply["result"]
        raise AssertionError(f"No result for {method}: {body[:500]}")

    async def tools(self):
        """From every page of the list."""
        tools, params = [], {}
        while True:
            page = await self.request("tools/list", params)
            tools += page["tools"]
            if not page.get("nextCursor"):
                return tools
            params = {"cursor": page["nextCursor"]}


def json_headers(token):
    return {"authorization": f"Bearer {token}", "content-type": "application/json"}
