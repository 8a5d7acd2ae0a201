"""Judging a session's calls on this machine, as the gateway would."""

import json
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import cast

from agentsettings.common.autonomy import Effect
from agentsettings.common.depth import TOO_DEEP, is_too_deep
from agentsettings.common.masks import mask
from governor.protocol.machines import Terms
from governor.protocol.masking import masked_footprint
from governor.protocol.native import Answer, Question
from governor.runner.everyday.helper.sessions import Session
from governor.runner.everyday.helper.uplink import Uplink
from governor.runner.everyday.withholding import withheld
from governor.runner.hooks.gateway import UNCHECKED, Gateway
from governor.runner.hooks.helper import KeepAlive
from profiles.policy import Access, Attempt, Verdict, decide, native
from profiles.policy.portable import access_from_json

# The audit log keeps much less of a call than this.
RECORDED_LENGTH = 32_000
OUTCOMES = {Effect.ALLOW: "allowed", Effect.ASK: "prompted", Effect.DENY: "denied"}
OUTBOX_FULL = "This machine has no room for more audit events, until the server has taken them."
NO_PROFILE = (
    "This session has no profile, so it can only read. Tell the person to press “Use for my runs” "
    "on a profile in Agent Settings, or have an admin make one the default, and to start anew."
)
UNKNOWN_POLICY = "This release cannot enforce the server's policy. Install the server's release."


@dataclass(frozen=True)
class Judge:
    session: Session
    terms: Terms
    refusal: str
    """Unless it is empty, why the call is refused whatever the rules say."""
    uplink: Uplink

    def __call__(self, question: Question, keep_alive: KeepAlive) -> Answer:
        if self.uplink.store.is_full():
            self.uplink.sessions.note(self.session, f"Calls were refused unrecorded. {OUTBOX_FULL}")
            return Answer(effect="deny", reason=OUTBOX_FULL)
        try:
            access = _compiled(json.dumps(self.terms["access"]))
        except ValueError:
            return self._answer(question, Access(), Verdict(Effect.DENY, UNKNOWN_POLICY))
        if is_too_deep(question["arguments"]):
            shallow: Question = {**question, "arguments": {}}
            return self._answer(shallow, access, Verdict(Effect.DENY, TOO_DEEP))
        if refusal := self.refusal or question.get("objection"):
            return self._answer(question, access, Verdict(Effect.DENY, refusal))

        attempt = Attempt(question["arguments"], native.footprint_from_json(question["footprint"]))
        verdict = decide(access, native.tool_named(question["tool"]), attempt)
        if verdict.effect is Effect.DENY and not (verdict.rule_name or self.terms["profile"]):
            verdict = replace(verdict, remedy=verdict.remedy or NO_PROFILE)
        is_for_person = verdict.by_level or verdict.approver == "person"
        if verdict.effect is Effect.ASK and not (question["can_prompt"] and is_for_person):
            return self._ask_the_inbox(question, access, verdict, keep_alive)
        return self._answer(question, access, verdict)

    def _ask_the_inbox(
        self, question: Question, access: Access, verdict: Verdict, keep_alive: KeepAlive
    ) -> Answer:
        """The gateway audits this call itself, if it gets it."""

        def wait_on() -> None:
            self.session.touch()
            keep_alive()

        if not self.uplink.reach(self.session):
            why = f"{verdict.rule}, and nobody can be asked while the server is away"
            remedy = "Carry on with other work, and try this again later."
            refused = Verdict(Effect.DENY, why, remedy, rule_name=verdict.rule_name)
            return self._answer(question, access, refused)
        with closing(Gateway(f"{self.uplink.url}/mcp", self.session.token)) as gateway:
            answer = gateway.judge(_as_it_may_leave(question, access, verdict), wait_on)
        if answer["reason"].startswith(UNCHECKED):
            why = f"{verdict.rule}, and no answer came"
            refused = Verdict(Effect.DENY, why, rule_name=verdict.rule_name)
            self._answer(question, access, refused)
        return answer

    def _answer(self, question: Question, access: Access, verdict: Verdict) -> Answer:
        """Its audit event is on disk first."""
        told = _as_it_may_leave(question, access)
        arguments, footprint = json.dumps(told["arguments"]), json.dumps(told["footprint"])
        sequel = "; left to the CLI's own prompt" if verdict.effect is Effect.ASK else ""
        is_short = len(arguments) <= RECORDED_LENGTH
        called = {
            "kind": "called",
            "tool": told["tool"],
            "arguments": told["arguments"] if is_short else {"start": arguments[:RECORDED_LENGTH]},
            "footprint": told["footprint"] if len(footprint) <= RECORDED_LENGTH else {},
            "outcome": OUTCOMES[verdict.effect],
            "rule": mask(verdict.rule + sequel)[:RECORDED_LENGTH],
            "rule_name": verdict.rule_name,
            "watched": dict(verdict.watched),
        }
        self.uplink.sessions.record(self.session, called)
        return _worded(question["tool"], verdict)


def _worded(tool: str, verdict: Verdict) -> Answer:
    rule = verdict.rule.removesuffix(".")
    if verdict.effect is Effect.DENY:
        return Answer(effect="deny", reason=f"{tool} was refused: {rule}. {verdict.remedy}".strip())
    reason = f"{rule}. {verdict.remedy}".strip() if verdict.by_rule else rule
    return Answer(effect="ask" if verdict.effect is Effect.ASK else "allow", reason=reason)


def _as_it_may_leave(question: Question, access: Access, asks: Verdict | None = None) -> Question:
    """Without the text that it carries, and without credentials."""
    told = withheld(question, access.rules, asks)
    masked = {
        "tool": mask(told["tool"], by_name=False),
        "arguments": mask(told["arguments"]),
        "footprint": masked_footprint(told["footprint"], told["arguments"]),
    }
    if "asked" in told:
        masked["asked"] = {**told["asked"], "rule": mask(told["asked"]["rule"])}
    return cast(Question, {**told, **masked})


@lru_cache(maxsize=32)
def _compiled(access: str) -> Access:
    return access_from_json(json.loads(access))
