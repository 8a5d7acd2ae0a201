"""The servers that every workspace starts with. Listing one downloads and contacts nothing."""

from dataclasses import asdict, dataclass
from typing import Any

from django.forms import model_to_dict

from agentsettings.workspaces.models import Workspace
from capabilities.models import Group, McpServer, Sharing, SignIn
from capabilities.secrets.references import reference_to, referenced_names


@dataclass(frozen=True)
class Preset:
    name: str
    label: str
    group: str
    description: str
    config: dict[str, Any]
    beside_agent: bool = False
    """If set, "." in its config is the agent's working directory."""


def _npx(package: str, *args: str) -> dict[str, Any]:
    return {"command": "npx", "args": ["-y", package, *args]}


def _uvx(package: str, *args: str) -> dict[str, Any]:
    return {"command": "uvx", "args": [package, *args]}


def _secrets(*names: str) -> dict[str, str]:
    return {name: reference_to(name) for name in names}


PRESETS = [
    Preset(
        "github",
        "GitHub",
        Group.CODE.value,
        "Repositories, issues and pull requests. Needs a personal access token.",
        {
            "url": "https://api.githubcopilot.com/mcp/",
            "headers": {"Authorization": f"Bearer {reference_to('GITHUB_TOKEN')}"},
        },
    ),
    Preset(
        "gitlab",
        "GitLab",
        Group.CODE.value,
        "Projects, merge requests and issues, through a community server. "
        "Needs a personal access token.",
        _npx("@zereight/mcp-gitlab@2.1.64")
        | {
            "env": {
                "GITLAB_API_URL": "https://gitlab.com/api/v4",
                "GITLAB_PERSONAL_ACCESS_TOKEN": reference_to("GITLAB_TOKEN"),
            }
        },
    ),
    Preset(
        "git",
        "Git",
        Group.CODE.value,
        "Status, diffs, history, branches and commits in the agent's checkout.",
        # Its tools take "." only if that is the top of the repository.
        _uvx("mcp-server-git@2026.10.19", "--repository", ".") | {"cwd": "{{checkout}}"},
        beside_agent=True,
    ),
    Preset(
        "files",
        "Files",
        Group.CODE.value,
        "Reads, searches and edits files, only inside the agent's checkout.",
        _npx("@modelcontextprotocol/server-filesystem@2026.8.31", "."),
        beside_agent=True,
    ),
    Preset(
        "sentry",
        "Sentry",
        Group.OBSERVABILITY.value,
        "Errors, traces and releases. Needs a user auth token.",
        {
            "url": "https://mcp.sentry.dev/mcp",
            # Plain "Bearer" is for tokens from Sentry's OAuth flow.
            "headers": {"Authorization": f"Sentry-Bearer {reference_to('SENTRY_TOKEN')}"},
        },
    ),
    Preset(
        "grafana",
        "Grafana",
        Group.OBSERVABILITY.value,
        "Dashboards, metrics, logs and alerts. Needs its address and a service account token.",
        _uvx("mcp-grafana@2.1.1")
        | {"env": _secrets("GRAFANA_URL", "GRAFANA_SERVICE_ACCOUNT_TOKEN")},
    ),
    Preset(
        "playwright",
        "Playwright",
        Group.BROWSER.value,
        "Drives a headless browser with a fresh profile.",
        _npx(
            "@playwright/mcp@0.0.86",
            "--headless",
            "--isolated",
            "--executable-path={{browser}}",
            "{{no_sandbox}}",
        ),
        beside_agent=True,
    ),
    Preset(
        "chrome-devtools",
        "Chrome DevTools",
        Group.BROWSER.value,
        "Console, network and performance traces from a headless Chrome.",
        _npx(
            "chrome-devtools-mcp@1.13.0",
            "--headless",
            "--isolated",
            "--no-usage-statistics",
            "--no-performance-crux",
            "--executable-path={{browser}}",
            "--chrome-arg={{no_sandbox}}",
        ),
        beside_agent=True,
    ),
    Preset(
        "context7",
        "Context7",
        Group.DOCUMENTATION.value,
        "Current documentation and examples for libraries.",
        {"url": "https://mcp.context7.com/mcp"},
    ),
    Preset(
        "microsoft-learn",
        "Microsoft Learn",
        Group.DOCUMENTATION.value,
        "Documentation and code samples for Azure, .NET and other Microsoft products.",
        {"url": "https://learn.microsoft.com/api/mcp"},
    ),
]


# The presets that offer OAuth, and what their configs then have in place of a header.
SIGNED_IN: dict[str, dict[str, Any]] = {
    # GitHub registers no clients, so the workspace needs an OAuth app of its own.
    "github": {
        "oauth": {
            "issuer": "https://github.com/login/oauth",
            "client_id": reference_to("GITHUB_CLIENT_ID"),
            "client_secret": reference_to("GITHUB_CLIENT_SECRET"),
            "scopes": "repo read:org",
        }
    },
    "sentry": {},
    "context7": {"url": "https://mcp.context7.com/mcp/oauth"},
}


def config_for(server: McpServer, sign_in: str) -> dict[str, Any]:
    """The server's config, fitted to a new choice of who signs in."""
    shipped = next((each.config for each in PRESETS if each.name == server.name), {})
    config, signed_in = dict(server.config), None
    if server.built_in and server.name in SIGNED_IN:
        signed_in = {"url": shipped["url"], **SIGNED_IN[server.name]}
    if sign_in == SignIn.NONE:
        config.pop("oauth", None)
        return shipped if server.config == signed_in else config
    headers = {k: v for k, v in config.pop("headers", {}).items() if k.lower() != "authorization"}
    if signed_in and config == {"url": shipped["url"]}:
        config = signed_in
    return config | {"headers": headers} if headers else config


def offers_sign_in(server: McpServer) -> bool:
    return server.built_in and server.name in SIGNED_IN and "url" in server.config


def add_presets(workspace: Workspace) -> None:
    """Adds the presets that the workspace lacks. A server that has the name is left alone."""
    servers = [
        McpServer(
            workspace=workspace,
            built_in=True,
            enabled=not referenced_names(preset.config),
            **asdict(preset),
        )
        for preset in PRESETS
    ]
    McpServer.objects.bulk_create(servers, ignore_conflicts=True)


def matches_a_preset(server: McpServer) -> bool:
    defaults = {"sharing": Sharing.RUN, "named_only": False, "mask_results": True}
    shipped = (asdict(preset) | defaults | {"sign_in": SignIn.NONE} for preset in PRESETS)
    return any(values == model_to_dict(server, values) for values in shipped)
