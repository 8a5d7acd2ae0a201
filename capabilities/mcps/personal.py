"""Servers that each person calls as themselves, and where a person's secrets may be sent."""

import hashlib
import json
from collections.abc import Mapping
from datetime import datetime

from agentsettings.common.masks import is_credential_name
from agentsettings.workspaces.models import User
from capabilities.mcps.config import BEFORE_THE_PATH, HEADER_VALUE, Config
from capabilities.models import McpServer, Secret, SignIn
from capabilities.models.capability import new_stamp
from capabilities.secrets.references import personal_names, referenced_names


def is_personal(server: McpServer) -> bool:
    return server.sign_in == SignIn.PERSON or bool(personal_names(server.config))


def may_be_personal(server: McpServer) -> list[str]:
    """The secrets that a page offers to leave to each person.

    Not one such as GRAFANA_URL, with which a member could choose where the server's host connects.
    """
    config = server.config
    if server.sign_in != SignIn.NONE:
        return []
    if "url" not in config:
        fixed = referenced_names([config.get("command", ""), config.get("cwd", "")])
        return [n for n in referenced_names(config) if is_credential_name(n) and n not in fixed]
    fixed = referenced_names(BEFORE_THE_PATH.findall(config["url"])[0])
    return [name for name in referenced_names(config) if name not in fixed]


def destination_of(server: McpServer, set_at: Mapping[str, datetime] | None = None) -> str:
    """Stands for where the server's settings send a personal secret, and changes when that may.

    A workspace's secret can hold the address or a part of the command, so replacing one counts.
    `set_at` says when each was set, if the caller knows.
    """
    config = {key: value for key, value in server.config.items() if key != "timeout"}
    names = steering_secrets(config)
    if set_at is None:
        secrets = Secret.objects.filter(workspace_id=server.workspace_id, name__in=names)
        set_at = dict(secrets.values_list("name", "updated_at"))
    times = [set_at[name].isoformat(timespec="milliseconds") for name in names if name in set_at]
    return hashlib.sha256(json.dumps([config, times], sort_keys=True).encode()).hexdigest()


def steering_secrets(config: Config) -> list[str]:
    """The workspace's secrets that can decide where a request goes, or what is run."""
    return referenced_names(config.get("url", config))


def why_unfit(config: Config, name: str, value: str) -> str:
    """Why the value cannot stand where the config puts it. Empty if it can."""
    if name in personal_names(config.get("headers")) and not HEADER_VALUE.fullmatch(value):
        return "It goes in a header, so it must be one line of ASCII."
    if name in personal_names(config.get("args")) and value.startswith("-"):
        return "It goes in a command's arguments, so it cannot start with a dash."
    return ""


def credentials_changed(person_id: int) -> None:
    """Every worker opens this person's sessions anew at their next call, and nobody else's."""
    User.objects.filter(pk=person_id).update(credentials_stamp=new_stamp())
