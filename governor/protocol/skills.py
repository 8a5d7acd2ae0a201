"""How a run's machine gets its skills, and asks before the agent uses their folders.

These are JSON-RPC methods on `/mcp`, sent with the run's token and with no handshake. Each answers
as the profile stands now.
"""

from typing import TypedDict

# Takes `names`. Answered with `Offer`.
OFFER = "agentsettings/skills"
# Takes `digests`. Answered with `contents`: as many as fit in one reply, in base 64, by digest.
CONTENTS = "agentsettings/skills/contents"
# Takes `names`, and the `characters` to charge. Answered with `Use`.
USE = "agentsettings/skills/use"
MOST_DIGESTS = 500
DOCUMENT = "SKILL.md"
# A request that has this header does not show that the agent has reached the gateway.
LAUNCHER_HEADER = "agentsettings-launcher"


class BundledFile(TypedDict):
    path: str
    sha256: str
    size: int
    executable: bool


class OfferedSkill(TypedDict):
    name: str
    description: str
    instructions: str | None
    """None if only `skill.read` may give them: they are too long for one call, say."""
    files: list[BundledFile]


class Offer(TypedDict):
    skills: list[OfferedSkill]


class Use(TypedDict):
    gone: list[str]
    """Those of the names that the run may not use."""
    room: int
    """The most characters that this call could have. No more than that were charged."""
