"""A scripted model on loopback, for real agent CLIs to talk to."""

import json
from contextlib import ExitStack
from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.server import serving
from tests.support.wires import chat, gemini, messages, responses

# A wire format is a module with PATH, parse, say, call and error: see `messages`.
WIRES = [messages, responses, gemini, chat]
# What every reply claims to have used. The input includes the cached.
USAGE = {"input": 1000, "cached": 200, "output": 50}


@dataclass
class Request:
    model: str
    system: str
    prompt: str
    """Everything that was said as the user, where some CLIs also put the repository's notes."""
    tools: list[str]
    results: list[str]
    """Of the tool calls so far."""
    body: dict
    headers: dict
    deferred: list[str] = field(default_factory=list)
    """Those of `tools` that the CLI only named, leaving the model to load their definitions."""

    def offered(self, tool):
        """This CLI's name for a tool, to which it may add a prefix and a hash. Else None."""
        exact = [name for name in self.tools if name == tool]
        return next(iter(exact or [name for name in self.tools if tool in name]), None)


@dataclass(frozen=True)
class Say:
    text: str

    def reply(self, wire, request):
        return _stream(wire.say(request, self.text, USAGE))


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict

    def reply(self, wire, request):
        """A tool that was not offered is called all the same, as a wayward model would."""
        name = request.offered(self.tool) or wire.MCP_PREFIX + self.tool
        return _stream(wire.call(request, name, self.arguments, USAGE))


@dataclass(frozen=True)
class Error:
    kind: str

    def reply(self, wire, request):
        status, body = wire.error(self.kind)
        return JSONResponse(body, status)


say = Say
OUT_OF_QUOTA, BAD_KEY = Error("quota"), Error("key")


def call(tool, /, **arguments):
    return Call(tool, arguments)


class MockModel:
    """Answers a request that holds n tool results with step n of `script`, or else its last.

    A script or a step may be a function of the `Request` that returns either, and it may block.
    """

    def __init__(self, script=None):
        self.script, self.requests = script or [say("Done.")], []
        self._running = ExitStack()

    def __enter__(self):
        routes = [Route(wire.PATH, self._endpoint(wire), methods=["POST"]) for wire in WIRES]
        self.url = self._running.enter_context(serving(Starlette(routes=routes)))
        return self

    def __exit__(self, *_):
        self._running.close()

    def _endpoint(self, wire):
        async def endpoint(http):
            body = await http.json()
            fields = wire.parse(body | http.path_params)
            self.requests.append(
                request := Request(**fields, body=body, headers=dict(http.headers))
            )
            return (await run_in_threadpool(self._step, request)).reply(wire, request)

        return endpoint

    def _step(self, request):
        step = self.script
        while callable(step) or isinstance(step, list):
            step = step(request) if callable(step) else step[: len(request.results) + 1][-1]
        return step


def _stream(events):
    """Server-sent events: a dictionary is named by its type, if it has one. Text goes as it is."""

    def encode(event):
        if isinstance(event, str):
            return f"data: {event}\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    return Response("".join(map(encode, events)), media_type="text/event-stream")
