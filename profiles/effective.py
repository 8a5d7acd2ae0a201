"""A profile's effective access: every tool with its verdict."""

from dataclasses import dataclass

from agentsettings.autonomy import Effect
from capabilities.tools import Tool
from profiles.choices import NativeTool
from profiles.policy import Access, Verdict, decide, decide_native

STATES = ("allowed", "asked", "denied")


@dataclass(frozen=True)
class Entry:
    tool: Tool
    verdict: Verdict


@dataclass(frozen=True)
class Row:
    """One of the gateway's tools or of the CLI's own, as the Access view lists it."""

    name: str
    tier: str
    verdict: Verdict
    destructive: bool = False

    @property
    def state(self) -> str:
        if self.verdict.effect is Effect.ALLOW:
            return "allowed"
        return "asked" if self.verdict.effect is Effect.ASK else "denied"

    def matches(self, query: str) -> bool:
        text = f"{self.name} {self.tier}".casefold()
        return all(word in text for word in query.casefold().split())


def access_rows(access: Access, tools: list[Tool]) -> list[Row]:
    return [
        *(Row(name, "native", decide_native(access, name)) for name in NativeTool.values),
        *(Row(tool.name, tool.tier, decide(access, tool), tool.destructive) for tool in tools),
    ]


def effective_access(access: Access, tools: list[Tool]) -> list[Entry]:
    return [Entry(tool, decide(access, tool)) for tool in tools]
