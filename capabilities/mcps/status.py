"""What a page says about a server, worked out without contacting it."""

import shlex
import shutil
from dataclasses import dataclass
from functools import cached_property

from capabilities.mcps.config import is_stdio
from capabilities.mcps.selectors import missing_secrets
from capabilities.models import Health, McpServer
from capabilities.references import referenced_names

BADGES = {
    Health.UNKNOWN: ("Not connected", ""),
    Health.HEALTHY: ("Healthy", "success"),
    Health.UNREACHABLE: ("Unreachable", "error"),
    Health.NEEDS_SIGN_IN: ("Needs sign-in", "error"),
    Health.MISSING_LAUNCHER: ("Missing launcher", "warning"),
}


@dataclass(frozen=True)
class Status:
    server: McpServer
    existing_secrets: set[str]

    @property
    def secrets(self) -> list[str]:
        return referenced_names(self.server.config)

    @property
    def endpoint(self) -> str:
        """What Connect would run or contact."""
        config = self.server.config
        if is_stdio(config):
            return shlex.join([config["command"], *config.get("args", [])])
        return str(config["url"])

    @cached_property
    def needs_setup(self) -> bool:
        return bool(missing_secrets(self.server, self.existing_secrets))

    @property
    def is_active(self) -> bool:
        return self.server.enabled and not self.needs_setup

    @property
    def needs_connecting(self) -> bool:
        return self.server.connected_at is None or self.server.health != Health.HEALTHY

    @property
    def badge(self) -> tuple[str, str]:
        """A label and its tone."""
        if self.needs_setup:
            return "Setup required", "warning"
        if self._lacks_launcher:
            return BADGES[Health.MISSING_LAUNCHER]
        if self.server.health == Health.UNKNOWN and self.server.connected_at:
            return "Not checked", ""
        return BADGES[Health(self.server.health)]

    @property
    def detail(self) -> str:
        if self._lacks_launcher:
            return f"Install {self.server.config['command']} on the server's host to connect it."
        return self.server.health_detail

    @cached_property
    def _lacks_launcher(self) -> bool:
        config = self.server.config
        if not is_stdio(config):
            return False
        command, path = config["command"], config.get("env", {}).get("PATH")
        is_known_here = "/" not in command and not referenced_names([command, path])
        return is_known_here and shutil.which(command, path=path) is None
