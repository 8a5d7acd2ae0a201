from agentsettings.errors import Refusal
from capabilities.models import Health


class UpstreamError(Refusal):
    """A server could not be used. The message holds no secret."""

    status = 422

    def __init__(self, message: str, health: Health = Health.UNREACHABLE) -> None:
        super().__init__(message)
        self.health = health


class ToolChanged(Exception):
    """The call was not sent."""

    remedy = "An admin can review the change on the MCPs tab."

    def __init__(self) -> None:
        super().__init__("its server no longer defines it as it is pinned")
