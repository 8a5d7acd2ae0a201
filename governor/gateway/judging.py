"""A call as the agent asked for it, with the policy's verdict on it."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

from agentsettings.common.autonomy import Effect
from agentsettings.common.characters import storable
from agentsettings.common.depth import is_too_deep
from agentsettings.common.errors import Refusal
from agentsettings.common.masks import mask
from agentsettings.workspaces.models.audit import Outcome
from capabilities.mcps.client.masking import ResultMasks
from capabilities.tools import Tool
from governor.gateway import auditing
from governor.gateway.sessions import Session
from profiles.policy import Verdict, decide, native
from profiles.policy.footprint import Attempt, Footprint
from profiles.policy.rules.facts import SQL_ARGUMENTS

WITHHELD = "It concerns personal memory."


class CallRefused(Refusal):
    """Worded for the model: the reason, and what would change it."""

    def __init__(self, tool: Tool, rule: str, remedy: str) -> None:
        super().__init__(f"{tool.name} was refused: {rule.removesuffix('.')}. {remedy}".strip())
        self.rule = rule


@dataclass(frozen=True)
class Request:
    name: str
    arguments: dict[str, Any]
    logged_as: dict[str, Any] | None = None
    """What the audit log shows in place of the arguments."""
    footprint: Footprint | None = None
    """This and the rest are set only by a hook. See `governor/protocol/native.py`."""
    change: str = ""
    can_prompt: bool = False
    asked: Verdict | None = None
    digest: str = ""


@dataclass(frozen=True)
class Call:
    session: Session
    tool: Tool
    request: Request
    verdict: Verdict

    @property
    def arguments(self) -> dict[str, Any]:
        return self.request.arguments

    @property
    def is_native(self) -> bool:
        """The CLI makes it, with a tool of its own or of a server that was added by hand."""
        return self.request.footprint is not None

    @property
    def is_for_person(self) -> bool:
        """It asks, and the run's person may answer, whatever their role."""
        return self.verdict.effect is Effect.ASK and self.verdict.approver == "person"

    @property
    def identity(self) -> list[Any]:
        """What an approval is bound to. The same command can reach other files from elsewhere."""
        if (footprint := self.request.footprint) is None:
            return [self.tool.name, self.arguments]
        reach = native.footprint_as_json(footprint)
        return [self.tool.name, self.arguments, reach, self.request.digest or self.request.change]

    @property
    def shown_arguments(self) -> dict[str, Any]:
        """What admins see, once it is masked, in the audit log and the inbox."""
        if self.tool.is_personal:
            return {"withheld": WITHHELD}
        return self.arguments if self.request.logged_as is None else self.request.logged_as

    @property
    def masks(self) -> ResultMasks:
        """For what the call sends back."""
        return ResultMasks(self.session.secrets, by_shape=self.tool.masks_results)

    def masked_arguments(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """As the inbox shows them, and as it does when whoever decides asks to see more."""
        shown, secrets = self.shown_arguments, self.session.secrets
        if self.request.change:
            shown = shown | {"change": storable(self.request.change)}
        return mask(shown, secrets), mask(shown, secrets, by_name=False)

    def record(
        self, outcome: Outcome, sequel: str = "", decision_id: int | None = None, by: str = ""
    ) -> int:
        """Logs the verdict, its `sequel`, and `by` whom it was approved."""
        rule = f"{self.verdict.rule}; {sequel}" if sequel else self.verdict.rule
        return self._record(
            outcome, rule, rule_name=self.verdict.rule_name, decision_id=decision_id, approved_by=by
        )

    def deny(self, remedy: str = "") -> NoReturn:
        """Refuses it because of its verdict."""
        self.record(Outcome.DENIED)
        raise CallRefused(self.tool, self.verdict.rule, remedy or self.verdict.remedy)

    def refuse(self, why: str, remedy: str, outcome: Outcome = Outcome.DENIED) -> NoReturn:
        """Refuses it whatever its verdict."""
        self._record(outcome, why)
        raise CallRefused(self.tool, why, remedy)

    def _record(self, outcome: Outcome, why: str, **detail: Any) -> int:
        session, footprint = self.session, self.request.footprint
        return auditing.record_call(
            session.run,
            self.tool.name,
            self.shown_arguments,
            outcome,
            why,
            session.secrets,
            footprint=native.footprint_as_json(footprint) if footprint else None,
            watched=dict(self.verdict.watched),
            **detail,
        )


def judge_as(tool: Tool, session: Session, request: Request) -> Call:
    """Reads no database. Rules are not shown arguments that are too deep, which are refused."""
    is_readable = not is_too_deep(request.arguments)
    attempt = Attempt(request.arguments, request.footprint) if is_readable else None
    verdict = decide(session.access, tool, attempt)
    if request.asked:  # Of two that are as strict, the machine's is the one that saw it all.
        teams = {*request.asked.teams, *verdict.teams}
        verdict = max(request.asked, verdict, key=_strictness)
        if verdict.effect is Effect.ASK and teams:
            verdict = replace(verdict, teams=tuple(sorted(teams)), by_rule=True)
    return Call(session, tool, request, verdict)


def _strictness(verdict: Verdict) -> tuple[bool, ...]:
    """Who must answer, and whether an earlier approval for the run could stand in."""
    asks = verdict.effect is Effect.ASK
    needs_other = asks and not verdict.by_level and verdict.approver != "person"
    only_admin = needs_other and verdict.approver == "admin"
    return verdict.effect is Effect.DENY, only_admin, needs_other, verdict.by_rule, asks


def may_parse_sql(session: Session, request: Request) -> bool:
    """Then judging it can take many milliseconds, however short it is."""
    if (tool := listed_tool(session, request)) is None:
        return False
    may_drop_tables = tool.writes and any(name in request.arguments for name in SQL_ARGUMENTS)
    return may_drop_tables or session.access.rules.parses_sql(tool)


def listed_tool(session: Session, request: Request) -> Tool | None:
    if request.footprint is not None:
        return native.tool_named(request.name)
    return session.inventory.find(request.name)
