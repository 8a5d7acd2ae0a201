"""Actions come as an object keyed by label, or as the list that the documentation shows."""

from typing import Any

from agentsettings.text import derive_slug
from profiles.formats.notes import naming

KNOWN_KEYS = {"label", "prompt", "message", "profile", "condition"}


def read_actions(given: Any, notes: list[str]) -> list[dict[str, str]]:
    labelled = [(a["label"], a) for a in given] if isinstance(given, list) else given.items()
    actions = []
    for label, entry in labelled:
        # A hand-over without a message sends its label.
        prompt = entry.get("message") or entry.get("prompt") or (entry.get("profile") and label)
        condition = _condition(entry.get("condition") or {})
        if not prompt or condition is None:
            cause = "has a condition that is not about a file" if prompt else "sends nothing"
            notes.append(f"The action “{label}” {cause}, so it is not carried over.")
            continue
        action = {"label": label, "prompt": prompt, **condition}
        if target := entry.get("profile"):
            action["profile"] = derive_slug(target, fallback="profile")
        actions.append(action)
        notes += naming(f"Not carried over from “{label}”", sorted(entry.keys() - KNOWN_KEYS))
    return actions


def _condition(condition: dict[str, Any]) -> dict[str, str] | None:
    if condition.get("file"):
        return {"if_file": condition["file"]}
    if not (condition.get("type") and condition.get("glob")):
        return {}
    if condition["type"] != "file":
        return None
    return {"if_file" if condition.get("exists") else "unless_file": condition["glob"]}


def write_actions(actions: list[dict[str, str]], notes: list[str]) -> dict[str, Any]:
    written: dict[str, Any] = {}
    for action in actions:
        label = action["label"]
        if label in written:
            notes.append(f"Only the first action labelled “{label}” is exported.")
            continue
        entry: dict[str, Any] = {"message": action["prompt"]}
        if "profile" in action:
            entry["profile"] = action["profile"]
        if glob := action.get("if_file") or action.get("unless_file"):
            entry["condition"] = {"type": "file", "glob": glob, "exists": "if_file" in action}
        if {"if_file", "unless_file"} <= action.keys():
            notes.append(f"The action “{label}” keeps if_file and loses unless_file.")
        written[label] = entry
    return written
