"""The workspace's scripts. The policy judges a call by the tier of the script that it names."""

from dataclasses import asdict, replace
from typing import Any

from agentsettings.common.errors import Refusal
from agentsettings.common.text import SLUG_LENGTH
from capabilities.models import Script
from capabilities.scripts.execution import execute
from capabilities.tools import Tier, Tool
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.database import Database
from governor.gateway.sessions import Session


class ScriptFailed(Refusal):
    pass


def _allowed(session: Session) -> dict[str, Script]:
    """From the session's cache, so that the script that runs is the one that the policy judged."""
    scripts, allowlist = session.toolbox.scripts, session.access.scripts
    return {name: scripts[name] for name in scripts if allowlist is None or name in allowlist}


def _as_its_script(session: Session, tool: Tool, arguments: dict[str, Any]) -> Tool:
    name = arguments.get("name")
    script = _allowed(session).get(name) if isinstance(name, str) else None
    if script is None:
        return replace(tool, needs="the name of a script that the script allowlist permits")
    return replace(
        tool,
        tier=Tier(script.tier),
        also_in=(),
        destructive=script.destructive,
        version=script.digest,
    )


@builtin("script.list", Tier.READ, also_in=(Tier.DEPLOY,))
def list_scripts(session: Session) -> dict[str, Any]:
    """List the scripts that this profile's allowlist permits. Running one needs its tier."""
    shown = ("name", "description", "tier", "destructive", "timeout_seconds")
    scripts = _allowed(session).values()
    return {"scripts": [{key: getattr(script, key) for key in shown} for script in scripts]}


@builtin(
    "script.run",
    Tier.OPS,
    {
        "name": text("The script's name, from script.list.", SLUG_LENGTH),
        "arguments": {"type": "object", "description": "Given to the script as JSON."},
    },
    required=["name"],
    also_in=(Tier.DEPLOY,),
    classify=_as_its_script,
)
async def run_script(
    database: Database, session: Session, name: str, arguments: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Run one of the workspace's scripts on the server, and return what it prints."""
    script = (await database(_allowed, session))[name]
    ending = await execute(script, arguments or {})
    if ending.exit_code == 0:
        return asdict(ending)
    how = f"exited with code {ending.exit_code}"
    if ending.exit_code is None:
        how = f"timed out after {script.timeout_seconds} s and was stopped"
    cut = " Its output is cut short." if ending.truncated else ""
    raise ScriptFailed(f"{name} {how}.{cut}\nstderr: {ending.stderr}\nstdout: {ending.stdout}")
