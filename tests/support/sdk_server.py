"""The official SDK's server, held to one era of the protocol, over HTTP or stdio."""

import inspect
import json
import sys
from contextlib import contextmanager
from pathlib import Path

import anyio
import mcp_types as types
from mcp.server import subscriptions
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.subscriptions import event_to_notification
from starlette.responses import Response
from starlette.routing import Router

ERAS = HANDSHAKE, STATELESS = "handshake", "stateless"
# A client's mode, and a server of the other era. The gateway has most to do between these.
CROSSED = [("legacy", STATELESS), ("auto", HANDSHAKE)]
PAGE = 100


class InputRequired(Exception):
    """Ends a stateless request with a question, which the client answers by repeating it."""


class SdkServer:
    """Each dict maps a name, or an address, to its definition and the function that answers it."""

    def __init__(self, era, instructions=None):
        self.era, self.instructions = era, instructions
        self.tools, self.prompts, self.resources, self.templates = {}, {}, {}, {}
        self.requests = []
        """(method, params) of all but lists."""
        self._followers, self._bus = {}, subscriptions.InMemorySubscriptionBus()
        self._running = None

    def tool(self, function, *, writes=False, **more):
        hints = {"readOnlyHint": not writes, "destructiveHint": False}
        more = {"inputSchema": {"type": "object"}, "annotations": hints, **more}
        self.tools[function.__name__] = _described(function) | more, function

    def prompt(self, function):
        names = list(inspect.signature(function).parameters)[1:]
        arguments = [{"name": name, "required": True} for name in names]
        self.prompts[function.__name__] = _described(function) | {"arguments": arguments}, function

    def resource(self, address, function, *, listed=True):
        """The function of a template, which has one variable, gets that variable's value."""
        held, key = (self.templates, "uriTemplate") if "{" in address else (self.resources, "uri")
        definition = {"name": address, "description": address, key: address}
        held[address] = definition if listed else None, function

    def instruct(self, instructions):
        self._running.instructions = instructions

    def received(self, method):
        return [params for each, params in self.requests if each == method]

    def is_followed(self):
        return bool(self._followers)

    async def announce(self, context, event):
        """Tells whoever follows it of one of the events in `subscriptions`."""
        if self.era == STATELESS:
            await self._bus.publish(event)
        elif isinstance(event, subscriptions.ResourceUpdated):
            for (uri, _), session in list(self._followers.items()):
                if uri == event.uri:
                    await session.send_resource_updated(uri)
        else:
            await context.session.send_notification(event_to_notification(event, {}))

    @contextmanager
    def over_http(self):
        """Yields the server's config."""
        # Imported here, so that a stdio child does not load Django.
        from tests.support.server import serving

        with serving(self._application()) as url:
            yield {"url": f"{url}/mcp"}

    def serve_stdio(self):
        async def serve():
            server = self._server()
            options = server.create_initialization_options()
            async with stdio_server() as streams:
                if self.era == HANDSHAKE:
                    await serve_loop(server, *streams, lifespan_state={}, init_options=options)
                else:
                    await server.run(*streams, options)

        anyio.run(serve)

    def _application(self):
        manager = StreamableHTTPSessionManager(self._server())
        lifespan = Router(lifespan=lambda _: manager.run())

        async def application(scope, receive, send):
            if scope["type"] == "lifespan":
                return await lifespan(scope, receive, send)
            is_stateless = dict(scope["headers"]).get(b"mcp-protocol-version", b"") >= b"2026"
            if is_stateless != (self.era == STATELESS):
                return await Response(status_code=400)(scope, receive, send)
            return await manager.handle_request(scope, receive, send)

        return application

    def _server(self):
        handlers = {
            "on_call_tool": self._call_tool,
            "on_get_prompt": self._get_prompt,
            "on_read_resource": self._read_resource,
            "on_completion": self._complete,
            "on_subscribe_resource": self._subscribe,
            "on_unsubscribe_resource": self._unsubscribe,
            "on_subscriptions_listen": self._listen,
            "on_set_logging_level": self._set_level,
        }
        lists = {
            "on_list_prompts": _paged(self.prompts, types.ListPromptsResult, "prompts"),
            "on_list_resources": _paged(self.resources, types.ListResourcesResult, "resources"),
            "on_list_resource_templates": _paged(
                self.templates, types.ListResourceTemplatesResult, "resource_templates"
            ),
        }
        if self.tools:
            lists["on_list_tools"] = _paged(self.tools, types.ListToolsResult, "tools")
        handlers = {name: self._recorded(handler) for name, handler in handlers.items()}
        self._running = _AnnouncingServer(
            "peer", instructions=self.instructions, **handlers, **lists
        )
        return self._running

    def _recorded(self, handler):
        async def recorded(context, params):
            self.requests.append((context.method, context.params))
            try:
                return await handler(context, params)
            except InputRequired as needed:
                return types.InputRequiredResult.model_validate(needed.args[0])

        return recorded

    async def _call_tool(self, context, params):
        result = await _result_of(self.tools[params.name][1], context, **params.arguments or {})
        if isinstance(result, str):
            result = {"content": [text(result)]}
        return types.CallToolResult.model_validate(result)

    async def _get_prompt(self, context, params):
        function = self.prompts[params.name][1]
        contents = await _result_of(function, context, **params.arguments or {})
        return types.GetPromptResult(messages=[{"role": "user", "content": c} for c in contents])

    async def _read_resource(self, context, params):
        uri = params.uri
        if uri in self.resources:
            return types.ReadResourceResult(contents=[{"uri": uri, **self.resources[uri][1]()}])
        for template, (_, function) in self.templates.items():
            start, end = template.partition("{")[0], template.partition("}")[2]
            if uri.startswith(start) and uri.endswith(end):
                content = function(uri.removeprefix(start).removesuffix(end))
                return types.ReadResourceResult(contents=[{"uri": uri, **content}])
        raise MCPError(-32602 if self.era == STATELESS else -32002, "No such thing", {"uri": uri})

    async def _complete(self, context, params):
        """Suggests what it was asked about, which shows how that arrived."""
        subject = params.ref.name if params.ref.type == "ref/prompt" else params.ref.uri
        known = params.context.arguments.values() if params.context else []
        return types.CompleteResult(completion={"values": [subject, params.argument.value, *known]})

    async def _subscribe(self, context, params):
        self._followers[params.uri, _session_of(context)] = context.session
        return types.EmptyResult()

    async def _unsubscribe(self, context, params):
        self._followers.pop((params.uri, _session_of(context)), None)
        return types.EmptyResult()

    async def _listen(self, context, params):
        followed = {(uri, id(context)) for uri in params.notifications.resource_subscriptions or []}
        self._followers |= dict.fromkeys(followed)
        try:
            return await subscriptions.ListenHandler(self._bus)(context, params)
        finally:
            for each in followed:
                del self._followers[each]

    async def _set_level(self, context, params):
        return types.EmptyResult()


class _AnnouncingServer(Server):
    def create_initialization_options(self):
        return super().create_initialization_options(NotificationOptions(True, True, True))


def over_stdio(module, era):
    """The config of a child that runs the module, which is to call `serve_stdio`."""
    root = str(Path(__file__).parents[2])
    start = f"import runpy, sys; sys.path.append({root!r}); "
    start += f"runpy.run_module({module!r}, run_name='__main__')"
    return {"command": sys.executable, "args": ["-c", start, era]}


async def ask(context, key, params, method="elicitation/create"):
    """The client's answer, got in the way that the request's era has for it."""
    if context.protocol_version < "2026":
        kinds = {
            "elicitation/create": (types.ElicitRequest, types.ElicitResult),
            "sampling/createMessage": (types.CreateMessageRequest, types.CreateMessageResult),
            "roots/list": (types.ListRootsRequest, types.ListRootsResult),
        }
        request, result = kinds[method]
        if "url" in params:
            params = params | {"elicitationId": key}
        related = ServerMessageMetadata(related_request_id=context.request_id)
        answer = await context.session.send_request(request(params=params), result, None, related)
        return answer.model_dump(by_alias=True, exclude_none=True)
    earlier = json.loads(context.params.get("requestState") or "{}")
    answers = earlier | (context.params.get("inputResponses") or {})
    if key not in answers:
        questions = {key: {"method": method, "params": params}}
        raise InputRequired({"inputRequests": questions, "requestState": json.dumps(answers)})
    return answers[key]


def form(message, **fields):
    return {"message": message, "requestedSchema": {"type": "object", "properties": fields}}


def text(words):
    return {"type": "text", "text": words}


async def log(context, level, words):
    notice = types.LoggingMessageNotification(params={"level": level, "data": words})
    asked = (context.meta or {}).get("io.modelcontextprotocol/logLevel")
    if asked or context.protocol_version < "2026":
        await context.session.send_notification(notice, context.request_id)


def _described(function):
    return {"name": function.__name__, "description": function.__doc__ or function.__name__}


def _session_of(context):
    return context.request and context.request.headers["mcp-session-id"]


def _paged(held, result, key):
    async def page(context, params):
        start = int(params.cursor) if params and params.cursor else 0
        definitions = [definition for definition, _ in held.values() if definition]
        cursor = str(start + PAGE) if start + PAGE < len(definitions) else None
        return result(**{key: definitions[start : start + PAGE]}, next_cursor=cursor)

    return page


async def _result_of(function, /, *arguments, **named):
    result = function(*arguments, **named)
    return await result if inspect.isawaitable(result) else result
