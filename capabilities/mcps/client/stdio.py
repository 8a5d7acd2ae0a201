"""Running a server as a child process."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TextIO

from mcp.client.stdio import StdioServerParameters, stdio_client

from agentsettings.common.processes import tethered
from agentsettings.common.sandbox import sandboxed
from capabilities.mcps.client.targets import Target
from capabilities.mcps.placeholders import for_this_machine
from capabilities.models import Health


@asynccontextmanager
async def child_streams(target: Target, stderr: TextIO) -> AsyncIterator[Any]:
    """The child inherits only HOME, PATH and the like, and starts in an empty directory."""
    if not target.host_trusted:
        raise target.error(
            "runs on this host. Someone with the host trust permission must connect it."
        )
    command, env = target.config["command"], target.config.get("env", {})
    if os.sep not in command and not shutil.which(command, path=env.get("PATH")):
        raise target.error(f"needs {command}, which is not installed.", Health.MISSING_LAUNCHER)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        config = for_this_machine(target.config, checkout=Path(scratch))
        line, directory = [command, *config["args"]], Path(config.get("cwd", scratch))
        if target.beside_agent:
            directory = _empty_checkout(Path(scratch))
        with sandboxed(line, scratch=Path(scratch), start_in=directory) as line:
            shell, *args = tethered(line)
            parameters = StdioServerParameters(command=shell, args=args, env=env, cwd=directory)
            async with stdio_client(parameters, stderr) as streams:
                yield streams


def _empty_checkout(directory: Path) -> Path:
    """An empty Git repository, since a Git server will not list its tools outside one."""
    for folder in ("objects", "refs"):
        (directory / ".git" / folder).mkdir(parents=True)
    (directory / ".git/HEAD").write_text("ref: refs/heads/main\n")
    return directory
