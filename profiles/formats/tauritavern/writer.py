"""Writing TauriTavern's schema 2, which refuses unknown keys, and tools whose flag is off."""

import re
from typing import Any

from django.core.exceptions import ValidationError

from profiles.access.resolution import resolve_access
from profiles.choices import FileRoot, Presentation, RootAccess
from profiles.formats import foreign
from profiles.formats.foreign import DELEGATION, HANDOFF, Origin
from profiles.formats.model_choice import MODEL
from profiles.formats.notes import naming
from profiles.formats.sources import SourceFile
from profiles.formats.tauritavern import cards, schema
from profiles.formats.writing import Exported, flat_prompt
from profiles.models import Original, Profile
from profiles.policy import grants
from profiles.services.editing import original_of

Keys = dict[str, Any]
OPS = ("agent.*", "supacloud.ops.*", grants.FULL)
CARRIED = {
    *DELEGATION,
    *HANDOFF,
    *(limit.setting for limit in schema.LIMITS),
    *["description", "unmapped_model", "presentation", "subagent_only", "retry_policy"],
    *["allowed_callers", "visible_skills", "denied_skills", "file_roots", "output_artifact"],
    *["fragments", "instructions_are_template", "native_tools"],
}


def write(profile: Profile) -> Exported:
    """A profile that came in a card or a preset goes back in it, with the others that did."""
    document, notes = _document(profile)
    if (original := original_of(profile)) is None:
        return Exported({profile.slug + schema.SUFFIX: foreign.json_bytes(document)}, notes)
    name, content = original
    copies = Original.objects.filter(name=name, content=content)
    together = profile.workspace.profiles.filter(pk__in=copies.values("profile"))
    current = {_id_when_imported(each): _document(each)[0] for each in together}

    def brought_up_to_date(card: Keys) -> Keys:
        package = cards.package_in(card)
        for item in package.get("items") or () if isinstance(package, dict) else ():
            match item:
                case {"profile": {"id": str(was)}} if was in current:
                    item["profile"] = current[was]
        return card

    safe_name = re.sub(r'^\.|[\x00-\x1f\\/:*?"<>|]', "_", name)
    content = cards.rewritten(SourceFile(name, content), brought_up_to_date)
    return Exported({f"{together[0].slug}/{safe_name}": content}, notes)


def _id_when_imported(profile: Profile) -> str:
    return str(Origin.of(profile, schema.NAME, schema.SCHEMA).document.get("id", profile.slug))


def _document(profile: Profile) -> tuple[Keys, list[str]]:
    origin = Origin.of(profile, schema.NAME, schema.SCHEMA)
    source = origin.document
    notes = [
        *foreign.left_behind(profile, CARRIED),
        *foreign.natives_left_behind(profile, exported=()),
    ]
    delegation = _delegation(origin)
    run = _run(origin, delegation)
    has_model = profile.fixed_model or profile.unmapped_model
    document = {
        "schemaVersion": 2,
        "kind": schema.KIND,
        "id": profile.slug,
        "displayName": profile.name,
        **({"description": profile.description} if profile.description else {}),
        "preset": {"mode": "currentPromptSnapshot"}
        | _kept(source, "preset", "mode", "ref", "required"),
        "model": {"mode": "requiresConfiguration" if has_model else "currentPromptSnapshot"},
        "run": run,
        "context": _kept(source, "context", "includeActivatedWorldInfo"),
        "delegation": delegation,
        "instructions": {"agentSystemPrompt": flat_prompt(profile) or None},
        "tools": _tools(origin, delegation, run, notes),
        "skills": _skills(origin),
        **_files(origin),
        "plan": {"mode": "none"} | _kept(source, "plan", "beta"),
    }
    _add_limits(document, origin)
    if has_model and not origin.unedited(*MODEL):
        notes.append("TauriTavern will ask for a model, since its connections are local.")
    return document, notes


def _kept(source: Keys, section: str, *keys: str) -> Keys:
    return {key: value for key, value in source.get(section, {}).items() if key in keys}


def _add_limits(document: Keys, origin: Origin) -> None:
    for section, key, setting, default, *_ in schema.LIMITS:
        value = getattr(origin.profile, setting)
        # 0.1.0 kept maxHandoffDepth without reading it.
        was_unread = setting not in origin.fingerprints and value == default
        if origin.unedited(setting) or was_unread:
            value = origin.document.get(section, {}).get(key)
        document[section][key] = default if value is None else int(value)
    skills = document["skills"]
    skills["maxReadCharsPerCall"] = min(skills["maxReadCharsPerCall"], skills["maxReadCharsPerRun"])


def _delegation(origin: Origin) -> Keys:
    profile = origin.profile
    others = ["allowedCallers", "descriptionForAgents"]
    keys = dict.fromkeys(schema.FLAGS, False) | _kept(
        origin.document, "delegation", *schema.FLAGS, *others
    )
    if not origin.unedited("can_delegate", "capability_allowlist"):
        keys["canDelegate"] = profile.can_delegate and _holds(profile, "agent.delegate", *OPS)
    if not _is_as_imported(origin, "can_hand_off", "capability_allowlist"):
        keys["canHandoff"] = profile.can_hand_off and _holds(profile, "agent.handoff", *OPS)
    if not _is_as_imported(origin, "allow_as_handoff_target"):
        keys["allowAsHandoffTarget"] = profile.allow_as_handoff_target
    if not origin.unedited("allow_as_subagent"):
        keys["allowAsSubagent"] = profile.allow_as_subagent
    if not origin.unedited("allowed_callers"):
        keys["allowedCallers"] = profile.allowed_callers or ["*"]
    if profile.allowed_callers == []:
        # TauriTavern refuses an empty list, so the flags say "nobody" instead.
        keys.update(allowedCallers=["*"], allowAsSubagent=False, allowAsHandoffTarget=False)
    return keys | {"callable": keys["allowAsSubagent"] or keys["allowAsHandoffTarget"]}


def _is_as_imported(origin: Origin, flag: str, *others: str) -> bool:
    """An import by 0.1.0 kept the hand-off flags without reading them, so they were off."""
    was_unread = flag not in origin.fingerprints and not getattr(origin.profile, flag)
    return was_unread or origin.unedited(flag, *others)


def _holds(profile: Profile, *any_of: str) -> bool:
    return resolve_access(profile.workspace, profile).first_held(any_of) is not None


def _run(origin: Origin, delegation: Keys) -> Keys:
    profile = origin.profile
    # A subagent-only profile that was imported without being kept callable is stored as disabled.
    subagent_only = profile.subagent_only or origin.unedited("subagent_only", "enabled")
    if subagent_only and not delegation["callable"]:
        raise ValidationError(
            "TauriTavern refuses a profile that can be neither launched nor called. "
            "Allow it as a subagent, or turn off Subagent only."
        )
    retry = {
        "maxRetries": profile.retry_policy.get("attempts", 1) - 1,
        "intervalMs": max(round(profile.retry_policy.get("interval_seconds", 3) * 1000), 1),
    }
    if origin.unedited("retry_policy"):
        retry |= _kept(origin.document.get("run", {}), "modelRetry", *retry)
    is_background = subagent_only and not delegation["allowAsHandoffTarget"]
    return {
        "presentation": Presentation.BACKGROUND.value if is_background else profile.presentation,
        "directRunnable": not subagent_only,
        "modelRetry": retry,
    }


def _tools(origin: Origin, delegation: Keys, run: Keys, notes: list[str]) -> Keys:
    source = origin.document.get("tools", {"allow": schema.BASELINE_TOOLS})
    wanted = {*schema.visible_tools(source), "workspace.write_file"}
    notes += naming("Tools that schema 2 lacks", sorted(wanted.difference(schema.TOOLS)))
    if run["directRunnable"]:
        wanted.add("workspace.finish")
    if run["presentation"] == Presentation.FOREGROUND:
        wanted.add("workspace.commit")
    if origin.profile.visible_skills != [] and not origin.unedited("visible_skills"):
        wanted.update(schema.SKILL_TOOLS)
    if not delegation["canDelegate"]:
        wanted -= {"agent.delegate", "agent.await"}
    elif not origin.unedited("can_delegate"):
        wanted.update(schema.DELEGATION_TOOLS)
    if not delegation["canHandoff"]:
        wanted -= (
            {"agent.handoff"} if delegation["canDelegate"] else {"agent.handoff", "agent.list"}
        )
    elif not _is_as_imported(origin, "can_hand_off"):
        wanted.update(schema.HANDOFF_TOOLS)
    if not origin.unedited("capability_allowlist"):
        wanted.discard(schema.DICE)
        wanted.update([schema.DICE] if _holds(origin.profile, schema.DICE) else [])
    allow = [tool for tool in schema.TOOLS if tool in wanted]
    per_tool = {
        key: {schema.plain(t): v for t, v in source[key].items() if schema.plain(t) in allow}
        for key in ("maxCallsPerTool", "toolDescriptions")
        if key in source
    }
    return {"allow": allow, **per_tool}


def _skills(origin: Origin) -> Keys:
    profile = origin.profile
    if origin.unedited("visible_skills", "denied_skills"):
        kept = _kept(origin.document, "skills", "visible", "deny")
        if kept["visible"]:
            return kept
    # TauriTavern refuses an empty `visible`, so "no skills" is written as denying them all.
    denied = ["*"] if profile.visible_skills == [] else profile.denied_skills
    return {"visible": profile.visible_skills or ["*"], "deny": denied}


def _files(origin: Origin) -> Keys:
    path, roots = origin.profile.output_artifact, origin.profile.file_roots
    writable = [root for root in FileRoot.values if roots[root] == RootAccess.WRITABLE]
    if path.partition("/")[0] not in writable:
        raise ValidationError(f"TauriTavern needs the output artifact, {path}, in a writable root.")
    artifact = {"id": "main", "kind": "markdown", "required": True}
    if earlier := origin.document.get("output", {}).get("artifacts"):
        keys = ("id", "kind", "required", "assemblyOrder")
        artifact |= {"required": False} | {k: earlier[0][k] for k in keys if k in earlier[0]}
    visible = [root for root in FileRoot.values if roots[root] != RootAccess.HIDDEN]
    return {
        "workspace": {"visibleRoots": visible, "writableRoots": writable},
        "output": {"artifacts": [artifact | {"path": path, "target": "messageBody"}]},
    }
