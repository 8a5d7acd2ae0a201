from contextlib import suppress
from datetime import datetime
from typing import Any

from ninja import Field, Query, Router, Schema, Status

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from capabilities.mcps import pinning, selectors, services
from capabilities.mcps.client.targets import UpstreamError
from capabilities.mcps.selectors import server_named, tool_of
from capabilities.models import Group, Health, McpServer, ServerTool, Sharing, SignIn
from capabilities.tools import Definition, Kind, Tier, Tool

router = Router(tags=["mcps"])
manage = Token(Right.MANAGE)


class ServerChanges(Input):
    label: str = ""
    description: str = ""
    group: Group = Group.CUSTOM
    config: dict[str, Any] = {}
    beside_agent: bool = Field(
        False, description="Its command runs on the agent's machine, and gets no secret."
    )
    sharing: Sharing = Field(
        Sharing.RUN, description="Which runs share a session, and so can see each other's state."
    )
    sign_in: SignIn = Field(
        SignIn.NONE,
        description="Who signs in by OAuth, which needs a browser. Changing it signs everyone out.",
    )
    named_only: bool = Field(
        False, description="Only profiles that name it get it, and not those with its tools' tiers."
    )
    mask_results: bool = Field(
        True,
        description="Hides credentials in its results. The workspace's secrets are hidden either "
        "way.",
    )
    enabled: bool = True


class ServerIn(ServerChanges):
    name: str = Field(description="Begins the names of its tools, and cannot be changed.")
    config: dict[str, Any] = Field(
        description="Either `url`, with `headers`, `type` and `oauth`, or `command`, with `args`,"
        " `env` and `cwd`. Both take `timeout`. A credential in it is moved into a "
        "secret."
    )


class ServerOut(Schema):
    name: str
    label: str
    description: str
    group: Group
    config: dict[str, Any]
    enabled: bool
    built_in: bool = Field(description="A preset, which can be disabled but not deleted.")
    beside_agent: bool
    sharing: Sharing
    sign_in: SignIn
    named_only: bool
    mask_results: bool
    setup_required: bool = Field(
        description="It lacks a secret, or its config has neither `command` nor `url`. It cannot "
        "be enabled."
    )
    missing_secrets: list[str]
    connected_at: datetime | None
    health: Health
    health_detail: str
    checked_at: datetime | None
    problems: list[str] = Field(description="What it offered that had to be mended or left out.")
    tool_count: int
    prompt_count: int
    held_count: int = Field(
        description="The new or changed tools, prompts and instructions that wait for an admin."
    )

    @staticmethod
    def resolve_setup_required(server: McpServer) -> bool:
        return bool(selectors.still_needed(server))

    @staticmethod
    def resolve_missing_secrets(server: McpServer) -> list[str]:
        return selectors.missing_secrets(server)


class ToolChanges(Input):
    tier: Tier = Tier.OPS
    destructive: bool = False
    enabled: bool = True


class Acceptance(Input):
    definition: dict[str, Any] | None = Field(
        default=None,
        description="The held definition that you reviewed. If the server has changed it since, "
        "the reply is 409.",
    )


class Switch(Input):
    enabled: bool = True

    @property
    def changes(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class PinnedOut(Schema):
    enabled: bool
    definition: dict[str, Any] | None = Field(description="As it was last accepted.")
    held_definition: dict[str, Any] | None = Field(
        description="A new or changed definition. No run gets the item until this is accepted."
    )


class PromptOut(PinnedOut):
    name: str
    dotted_name: str = Field(description="Its name in rules and the audit log.")
    alias: str = Field(description="The name that clients see.")

    @staticmethod
    def resolve_dotted_name(tool: ServerTool) -> str:
        return str(tool)

    @staticmethod
    def resolve_alias(tool: ServerTool) -> str:
        return Tool(str(tool), Tier(tool.tier), kind=Kind(tool.kind)).alias


class ToolOut(PromptOut):
    tier: Tier
    destructive: bool


class ResourcesOut(Schema):
    enabled: bool
    resources: list[dict[str, Any]]
    templates: list[dict[str, Any]]

    @staticmethod
    def resolve_resources(record: ServerTool) -> list[Definition]:
        return selectors.resources_in(record)[0]

    @staticmethod
    def resolve_templates(record: ServerTool) -> list[Definition]:
        return selectors.resources_in(record)[1]


@router.get("/mcps", response=Page[ServerOut])
def list_servers(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(selectors.servers_with_counts(request.auth.workspace))


@router.post("/mcps", response={201: ServerOut}, auth=manage)
def create_server(request: ApiRequest, body: ServerIn) -> Status[McpServer]:
    """Saves a server and, if it is enabled, connects to it and records what it offers.

    One that does not answer is still saved, and `health` and `health_detail` say why. One with
    `missing_secrets` is saved disabled. Enabling a command or a private address needs host trust.
    """
    server = services.server_save(request.auth, **body.model_dump())
    return Status(201, _discovered(request.auth, server))


@router.get("/mcps/{name}", response=ServerOut)
def get_server(request: ApiRequest, name: str) -> McpServer:
    return server_named(request.auth, name)


@router.patch("/mcps/{name}", response=ServerOut, auth=manage)
def update_server(request: ApiRequest, name: str, body: ServerChanges) -> McpServer:
    """A new `config` connects an enabled server again, before the reply.

    A `sign_in` without a `config` fits the configuration to it. Changing a server that has a
    command or a private address needs host trust, but any admin may send only `enabled: false`.
    """
    values = body.model_dump(exclude_unset=True)
    if values == {"enabled": False}:
        return services.server_disable(request.auth, name)
    server = services.server_update(request.auth, name, **values)
    return _discovered(request.auth, server) if "config" in values else server


@router.delete("/mcps/{name}", response={204: None}, auth=manage)
def delete_server(request: ApiRequest, name: str) -> Status[None]:
    """Ends its sign-ins too. A server that has a command or a private address needs host trust."""
    services.server_delete(request.auth, name)
    return Status(204, None)


@router.post("/mcps/{name}/refresh", response=ServerOut, auth=manage)
def refresh_server(request: ApiRequest, name: str) -> McpServer:
    """Connects, and holds any new or changed definition. 422 if the server does not answer."""
    services.server_connect(request.auth, name)
    return server_named(request.auth, name)


@router.get("/mcps/{name}/tools", response=Page[ToolOut])
def list_tools(request: ApiRequest, name: str, window: Query[Window]) -> dict[str, Any]:
    return window.of(selectors.listed(server_named(request.auth, name), Kind.TOOL))


@router.post("/mcps/{name}/tools/{path:tool}/accept", response=ToolOut, auth=manage)
def accept_tool(
    request: ApiRequest,
    name: str,
    tool: str,
    body: Acceptance = Acceptance(),  # noqa: B008
) -> ServerTool:
    """Accepts the tool's `held_definition`, so that runs get the tool."""
    return _accepted(request.auth, name, body, kind=Kind.TOOL, name=tool)


@router.patch("/mcps/{name}/tools/{path:tool}", response=ToolOut, auth=manage)
def update_tool(request: ApiRequest, name: str, tool: str, body: ToolChanges) -> ServerTool:
    changes = body.model_dump(mode="json", exclude_unset=True)
    return services.tool_update(request.auth, name, tool, changes)


@router.get("/mcps/{name}/prompts", response=Page[PromptOut])
def list_prompts(request: ApiRequest, name: str, window: Query[Window]) -> dict[str, Any]:
    return window.of(selectors.listed(server_named(request.auth, name), Kind.PROMPT))


@router.post("/mcps/{name}/prompts/{path:prompt}/accept", response=PromptOut, auth=manage)
def accept_prompt(
    request: ApiRequest,
    name: str,
    prompt: str,
    body: Acceptance = Acceptance(),  # noqa: B008
) -> ServerTool:
    """Accepts the prompt's `held_definition`, so that runs get the prompt."""
    return _accepted(request.auth, name, body, kind=Kind.PROMPT, name=prompt)


@router.patch("/mcps/{name}/prompts/{path:prompt}", response=PromptOut, auth=manage)
def update_prompt(request: ApiRequest, name: str, prompt: str, body: Switch) -> ServerTool:
    return services.tool_update(request.auth, name, prompt, body.changes, Kind.PROMPT)


@router.get("/mcps/{name}/instructions", response=PinnedOut)
def get_instructions(request: ApiRequest, name: str) -> ServerTool:
    """The text that the server asks clients to give their model. 404 if it has none."""
    return tool_of(server_named(request.auth, name), kind=Kind.INSTRUCTIONS)


@router.patch("/mcps/{name}/instructions", response=PinnedOut, auth=manage)
def update_instructions(request: ApiRequest, name: str, body: Switch) -> ServerTool:
    kind = Kind.INSTRUCTIONS
    return services.tool_update(request.auth, name, kind.value, body.changes, kind)


@router.post("/mcps/{name}/instructions/accept", response=PinnedOut, auth=manage)
def accept_instructions(
    request: ApiRequest,
    name: str,
    body: Acceptance = Acceptance(),  # noqa: B008
) -> ServerTool:
    """Accepts the `held_definition` of the instructions, so that runs get them."""
    return _accepted(request.auth, name, body, kind=Kind.INSTRUCTIONS)


@router.get("/mcps/{name}/resources", response=ResourcesOut)
def get_resources(request: ApiRequest, name: str) -> ServerTool:
    """Its first 1,000 resources and templates, as last recorded. 404 if it has none."""
    return tool_of(server_named(request.auth, name), kind=Kind.RESOURCES)


@router.patch("/mcps/{name}/resources", response=ResourcesOut, auth=manage)
def update_resources(request: ApiRequest, name: str, body: Switch) -> ServerTool:
    """Turns all of the server's resources on or off."""
    kind = Kind.RESOURCES
    return services.tool_update(request.auth, name, kind.value, body.changes, kind)


def _accepted(actor: Actor, server: str, body: Acceptance, **lookup: str) -> ServerTool:
    record = tool_of(server_named(actor, server), **lookup)
    pinning.tool_accept(actor, record, body.definition)
    return record


def _discovered(actor: Actor, server: McpServer) -> McpServer:
    """A server that does not answer stays saved, and its health says why."""
    if server.enabled:
        with suppress(UpstreamError):
            services.server_connect(actor, server.name)
    return server_named(actor, server.name)
