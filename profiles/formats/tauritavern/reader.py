"""Reading TauriTavern profiles into our settings."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.text import derive_slug
from agentsettings.common.validation import require_schema
from capabilities.mcps.selectors import servers_of
from profiles.choices import Effort, FileRoot, Presentation, RootAccess
from profiles.formats import foreign
from profiles.formats.foreign import Translation
from profiles.formats.model_choice import model_values
from profiles.formats.notes import Cosmetic, fitted, mentioning, naming
from profiles.formats.reading import Destination, Draft, Format, Kind, Skipped, Source, Unread
from profiles.formats.sources import SourceFile
from profiles.formats.tauritavern import cards, schema
from profiles.policy import grants
from profiles.services.editing import MAX_ORIGINAL_BYTES

EFFORTS = {"min": "minimal", "xhigh": "high"} | {effort: effort for effort in Effort.values}
FOR_A_CHAT_CLIENT = "Characters, world info and chat presets belong to a chat client"
MOST_IN_A_KEPT_FILE = 20
Keys = dict[str, Any]


def recognises(file: SourceFile) -> bool:
    if file.path.lower().endswith(schema.SUFFIX) or cards.is_png_card(file):
        return True
    if file.suffix != ".json" or not re.search(rb"tauritavern|chara_card_v", file.content):
        return False
    document = foreign.peek(file)
    if document is None or document.get("kind") == schema.KIND:
        return True
    return bool(cards.package_in(document)) or str(document.get("spec")).startswith("chara_card")


def read(source: Source, into: Destination) -> Iterator[Draft | Unread]:
    file = source.file
    document = cards.document_in(file)
    match cards.package_in(document):
        case None if not (cards.is_png_card(file) or "spec" in document):
            yield foreign.draft_of(into, file, _translate(document, into))
        case None | {"version": 1, "items": []}:
            raise Skipped(f"It embeds no agent profile. {FOR_A_CHAT_CLIENT}.")
        case {"version": 1, "items": list(items)}:
            original, notes = _kept_for_export(file, len(items))
            for number, item in enumerate(items, 1):
                try:
                    require_schema(item, {"type": "object", "required": ["profile"]})
                    found = _translate(item["profile"], into)
                except ValidationError as error:
                    yield Unread(Kind.PROFILE, f"embedded profile {number}", error)
                else:
                    found.original, found.notes = original, found.notes + notes
                    yield foreign.draft_of(into, file, found)
        case _:
            raise ValidationError("Embedded profiles must be a package of version 1, with items.")


def _kept_for_export(file: SourceFile, profiles: int) -> tuple[tuple[str, bytes] | None, list[str]]:
    """The card or preset without its credentials. Each of its profiles keeps a copy."""
    private: list[str] = []
    content = cards.rewritten(file, lambda document: foreign.without_private(document, private))
    if len(content) > MAX_ORIGINAL_BYTES or profiles > MOST_IN_A_KEPT_FILE:
        limits = f"over 8 MB or has over {MOST_IN_A_KEPT_FILE} profiles"
        return None, [f"{FOR_A_CHAT_CLIENT}. The rest of the file is not kept, as it is {limits}."]
    return (file.location.name[-200:], content), [
        Cosmetic(
            f"{FOR_A_CHAT_CLIENT}, so no run sees them. "
            "If there is room, the rest of the file is kept for a TauriTavern export."
        ),
        *mentioning("Taken out of it, as possible secrets or connections", dict.fromkeys(private)),
    ]


def _translate(document: Keys, into: Destination) -> Translation:
    require_schema(document, schema.SCHEMA)
    found = Translation(schema.NAME, document)
    # Each step takes its keys out of `rest`, so that what remains is what was not carried.
    sections = [k for k, v in schema.SCHEMA["properties"].items() if v.get("type") == "object"]
    rest: Keys = {section: {} for section in sections} | deepcopy(document)
    tools = schema.visible_tools(rest["tools"])
    name = fitted("name", rest.pop("displayName"), found.notes)
    found.values = values = {
        "slug": foreign.slug_of(rest.pop("id").strip(), name, into, found.notes),
        "name": name,
        "description": fitted("description", rest.pop("description", "") or "", found.notes),
        "instructions": rest["instructions"].pop("agentSystemPrompt", "") or "",
        "instructions_are_template": False,
        **model_values(_model(rest.pop("model")), into.catalog, found.notes),
    }
    found.notes += [
        *_limits(rest, values),
        *_run(rest, values),
        *_delegation(rest["delegation"], tools, values),
        *_world_info(rest["context"], tools),
        *_tools(rest["tools"], tools, values, into),
        *_skills(rest["skills"], tools, values),
        *_files(rest, tools, values),
        *naming("Not carried over", _remaining(rest)),
    ]
    return found


def _model(model: Keys) -> str | None:
    if model.get("mode", "currentPromptSnapshot") == "currentPromptSnapshot":
        return None
    return (model.get("modelId") or "").strip() or "a TauriTavern connection"


def _limits(rest: Keys, values: Keys) -> Iterator[str]:
    for limit in schema.LIMITS:
        given = max(int(rest[limit.section].pop(limit.key, limit.default)), -1)
        values[limit.setting] = taken = min(max(given, limit.least), limit.most)
        if taken != given:
            yield f"{limit.section}.{limit.key} became {taken:,}."


def _run(rest: Keys, values: Keys) -> Iterator[str]:
    run = rest["run"]
    values["presentation"] = run.pop("presentation", Presentation.BACKGROUND.value)
    values["subagent_only"] = not run.pop("directRunnable", True)
    retry = run.get("modelRetry", {})
    retries, interval = int(retry.pop("maxRetries", 3)), retry.pop("intervalMs", 3_000)
    values["retry_policy"] = {
        "attempts": min(retries + 1, 10),
        "interval_seconds": min(interval, 3_600_000) / 1000,
    }
    if retries > 9 or interval > 3_600_000:
        yield "run.modelRetry was cut to at most 10 attempts, an hour apart."
    effort = rest["preset"].get("reasoningEffort")
    values["reasoning_effort"] = EFFORTS.get(effort)
    if effort in {*EFFORTS, "auto"}:
        del rest["preset"]["reasoningEffort"]
    if effort == "xhigh":
        yield "The effort xhigh became high."


def _delegation(keys: Keys, tools: list[str], values: Keys) -> Iterator[str]:
    is_callable, is_subagent = keys.pop("callable", False), keys.pop("allowAsSubagent", False)
    callers = [caller.strip() for caller in keys.pop("allowedCallers", ["*"]) if caller.strip()]
    may_delegate, may_hand_off = keys.pop("canDelegate", False), keys.pop("canHandoff", False)
    is_target = keys.pop("allowAsHandoffTarget", False)
    values.update(
        can_hand_off=may_hand_off and "agent.handoff" in tools,
        allow_as_handoff_target=is_callable and is_target and bool(callers),
        can_delegate=may_delegate and "agent.delegate" in tools,
        allow_as_subagent=is_callable and is_subagent and bool(callers),
        allowed_callers=[c if c == "*" else derive_slug(c, fallback="profile") for c in callers],
    )
    if may_delegate and not values["can_delegate"]:
        yield "It lacks the tool agent.delegate, so it cannot delegate."
    if may_hand_off and not values["can_hand_off"]:
        yield "It lacks the tool agent.handoff, so it cannot hand off."


def _world_info(context: Keys, tools: list[str]) -> Iterator[str]:
    if context.pop("includeActivatedWorldInfo", False) or schema.WORLD_INFO in tools:
        yield "World info belongs to a chat client, so its runs get none. Export keeps the setting."


def _tools(keys: Keys, tools: list[str], values: Keys, into: Destination) -> Iterator[str]:
    """TauriTavern's file tools reach only a run's own files, so no native tool is given."""
    del keys["allow"]
    keys.pop("deny", None)
    may_delegate = into.keep_subagents_callable
    grantable = [
        *(schema.DELEGATION_TOOLS if may_delegate and values["can_delegate"] else ()),
        *(schema.HANDOFF_TOOLS if may_delegate and values["can_hand_off"] else ()),
        schema.DICE,
    ]
    granted = [tool for tool in dict.fromkeys(grantable) if tool in tools]
    if schema.DICE in granted and servers_of(into.actor.workspace).filter(name="dice").exists():
        granted.remove(schema.DICE)  # Here the name would grant that server's tool.
    values.update(native_tools=[], capability_allowlist=granted or [grants.BASELINE])
    carried = {*granted, *schema.BASELINE_TOOLS, schema.WORLD_INFO}
    yield from naming("Tools not carried over", (tool for tool in tools if tool not in carried))
    ungated = [tool for tool in schema.BASELINE_TOOLS if tool not in schema.SKILL_TOOLS]
    yield from naming(
        "Every run here has the baseline tools, which include the equivalents of",
        (tool for tool in ungated if tool not in tools),
    )


def _skills(keys: Keys, tools: list[str], values: Keys) -> Iterator[str]:
    visible = [name.strip() for name in keys.pop("visible")]
    denied = [name.strip() for name in keys.pop("deny", [])]
    odd = [n for n in visible + denied if n != "*" and not foreign.SKILL_NAME.fullmatch(n.lower())]
    yield from naming("Skills not carried over", odd)
    if "*" in denied or "skill.read" not in tools:
        visible = []
    values.update(
        visible_skills=[name for name in visible if name not in odd],
        denied_skills=[name for name in denied if name not in {*odd, "*"}],
    )


def _files(rest: Keys, tools: list[str], values: Keys) -> Iterator[str]:
    visible, writable = (rest["workspace"].pop(k) for k in ("visibleRoots", "writableRoots"))
    if "workspace.write_file" not in tools:
        writable = []
    values["file_roots"] = (
        dict.fromkeys(FileRoot.values, RootAccess.HIDDEN.value)
        | dict.fromkeys(visible, RootAccess.VISIBLE.value)
        | {root: RootAccess.WRITABLE.value for root in writable if root in visible}
    )
    if artifacts := [artifact["path"] for artifact in rest["output"].pop("artifacts", [])]:
        values["output_artifact"] = artifacts[0]
    yield from naming("Artifacts not carried over", artifacts[1:])


def _remaining(keys: Keys, prefix: str = "") -> Iterator[str]:
    """The dotted paths of the keys that no step took, apart from empty ones."""
    for key, value in keys.items():
        if isinstance(value, dict):
            yield from _remaining(value, f"{prefix}{key}.")
        elif value not in (None, []) and prefix + key not in {"schemaVersion", "kind"}:
            yield prefix + key


FORMAT = Format(Kind.PROFILE, recognises, read)
