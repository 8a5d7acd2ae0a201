"""Line diffs between two sets of named values, for `components/diff.html`."""

import difflib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

CONTEXT_LINES = 2

LineKind = Literal["same", "removed", "added", "gap"]
PATCH_MARKS: dict[str, LineKind] = {" ": "same", "-": "removed", "+": "added"}


@dataclass(frozen=True)
class Line:
    kind: LineKind
    text: str


@dataclass(frozen=True)
class FieldDiff:
    name: str
    lines: list[Line]


def diff(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[FieldDiff]:
    return [
        FieldDiff(name, list(_compare(_lines(before.get(name)), _lines(after.get(name)))))
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]


def read_patch(patch: str) -> list[FieldDiff]:
    """The output of `git diff`, file by file."""
    files, in_hunks = [FieldDiff("", [])], False
    for text in patch.removesuffix("\n").split("\n"):
        if text.startswith("diff --git "):
            files.append(FieldDiff(text.rpartition(" b/")[2], []))
            in_hunks = False
        elif in_hunks and text[:1] in PATCH_MARKS:
            files[-1].lines.append(Line(PATCH_MARKS[text[0]], text[1:]))
        elif not text.startswith(("index ", "--- ", "+++ ")):
            in_hunks |= text.startswith("@@")
            files[-1].lines.append(Line("gap", text))
    return [file for file in files if file.lines]


def _lines(value: Any) -> list[str]:
    if isinstance(value, str):
        return value.split("\n") if value else []
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return value
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False).split("\n")


def _compare(old: list[str], new: list[str]) -> Iterator[Line]:
    hunks = difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES)
    for index, hunk in enumerate(hunks):
        if index:
            yield Line("gap", "…")
        for tag, old_start, old_end, new_start, new_end in hunk:
            if tag == "equal":
                yield from (Line("same", text) for text in old[old_start:old_end])
            else:
                yield from (Line("removed", text) for text in old[old_start:old_end])
                yield from (Line("added", text) for text in new[new_start:new_end])
