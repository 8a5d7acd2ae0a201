"""What one access has that another lacks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from agentsettings.autonomy import Effect
from capabilities.tools import Tool
from profiles.policy import grants
from profiles.policy.access import Access, Verdict, decide, decide_native


def gains(before: Access, after: Access, tools: Sequence[Tool]) -> list[str]:
    """Everything `after` allows beyond `before`, worded for people. Empty unless it widens."""
    natives = ((f"the CLI's own {name} tool", name) for name in after.native_tools)
    # A tool that is unavailable today is gained all the same.
    named = ((t.name, replace(t, unavailable="") if t.unavailable else t) for t in tools)
    return [
        *_loosened(named, partial(decide, before), partial(decide, after)),
        *_loosened(natives, partial(decide_native, before), partial(decide_native, after)),
        *_future_tools(before, after, tools),
        *_other_tiers(before, after, tools),
        *_scripts(before, after),
        *after.skills.gains_over(before.skills),
        *sorted(after.memory - before.memory),
        *sorted(after.files - before.files),
    ]


def _loosened(
    subjects: Iterable[tuple[str, object]],
    before: Callable[..., Verdict],
    after: Callable[..., Verdict],
) -> Iterator[str]:
    for label, subject in subjects:
        old, new = before(subject).effect, after(subject).effect
        if new.exceeds(old):
            yield label if old is Effect.DENY else f"{label}, without asking"


def _future_tools(before: Access, after: Access, tools: Sequence[Tool]) -> Iterator[str]:
    """A grant that matches nothing today starts to when such a tool is added."""
    in_limits = sorted(grant for limit in after.limits for grant in limit.grants or ())
    for grant in grants.unmatched(grants.normalise([*after.grants, *in_limits]), tools):
        whole_server = f"{grant.partition('.')[0]}.*"
        wider = [] if whole_server == grants.BASELINE else [whole_server]
        candidates = [grant.lower(), *wider, grants.FULL]
        if _holds(after, candidates) and not _holds(before, candidates):
            yield f"any future tool that {grant} covers"


def _holds(access: Access, candidates: list[str]) -> bool:
    return bool(access.first_held(candidates)) and not access.limit_against(candidates)


def _other_tiers(before: Access, after: Access, tools: Sequence[Tool]) -> Iterator[str]:
    """A tool that was offered already can still gain the calls of another tier."""
    calls = (
        (f"{tool.name} in the {tier} tier", replace(tool, tier=tier, also_in=()))
        for tool in tools
        if tool.also_in and tool.tier.writes and decide(before, tool).effect is not Effect.DENY
        for tier in (tool.tier, *tool.also_in)
    )
    denied = [(label, call) for label, call in calls if decide(before, call).effect is Effect.DENY]
    return _loosened(denied, partial(decide, before), partial(decide, after))


def _scripts(before: Access, after: Access) -> Iterator[str]:
    if before.scripts is None:
        return
    if after.scripts is None:
        yield "every script"
    else:
        yield from (f"the script {name}" for name in sorted(after.scripts - before.scripts))
