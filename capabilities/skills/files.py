"""Changing the files that a skill bundles."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice

from django.core.exceptions import ValidationError
from django.db.models import Count, Sum

from agentsettings.common import skill_files as limits
from agentsettings.common.errors import Conflict
from agentsettings.common.skill_files import CREDENTIAL_PATH, MB, path_problems, quoted
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities.models import Skill, SkillFile
from capabilities.skills.selectors import file_of
from capabilities.skills.services import SkillAction, skill_named

MOST_PROBLEMS = 5
# A whole key, also inside a JSON string. The shortened ones that manuals show do not match.
PRIVATE_KEY = re.compile(
    rb"PRIVATE KEY(?: BLOCK)?-----(?:\s*+[\w-]++: .{0,80}+){0,4}+[A-Za-z0-9+/=\s\\]{64,}+-----END"
)


@dataclass(frozen=True)
class Upload:
    content: bytes
    executable: bool | None = None
    """None if the sender cannot say. A file then keeps its bit, and a new one goes by its `#!`."""

    def as_file(self, path: str, replaced: SkillFile | None = None) -> SkillFile:
        content, executable = self.content, self.executable
        if executable is None:
            executable = replaced.executable if replaced else content.startswith(b"#!")
        digest = sha256(content).hexdigest()
        return SkillFile(
            path=path, executable=executable, size=len(content), sha256=digest, content=content
        )


def holds_credentials(path: str, content: bytes) -> bool:
    return bool(re.search(CREDENTIAL_PATH, path, re.IGNORECASE) or PRIVATE_KEY.search(content))


def skill_files_replace(actor: Actor, name: str, uploads: Mapping[str, Upload]) -> list[str]:
    """Makes these the skill's only files. Returns a sentence for each kind of change."""
    with writing(actor, Right.MANAGE):
        skill = skill_named(actor.workspace, name)
        others = set(skill.files.values_list("path", flat=True)) - uploads.keys()
        return _change(actor, skill, uploads, without=others)


def skill_file_put(
    actor: Actor, name: str, path: str, upload: Upload, *, seen: str | None = None
) -> SkillFile:
    """Here and below, `seen` is the SHA-256 of the file that a page showed, or empty for none."""
    with writing(actor, Right.MANAGE):
        skill = skill_named(actor.workspace, name)
        _require_unchanged(skill, path, seen)
        _change(actor, skill, {path: upload})
        return file_of(skill, path)


def skill_file_set_executable(
    actor: Actor, name: str, path: str, executable: bool, *, seen: str | None = None
) -> SkillFile:
    with writing(actor, Right.MANAGE):
        file = file_of(skill_named(actor.workspace, name), path)
        return skill_file_put(actor, name, path, Upload(bytes(file.content), executable), seen=seen)


def skill_file_delete(actor: Actor, name: str, path: str, *, seen: str | None = None) -> None:
    with writing(actor, Right.MANAGE):
        skill = skill_named(actor.workspace, name)
        _require_unchanged(skill, path, seen)
        _change(actor, skill, {}, without=[file_of(skill, path).path])


def _require_unchanged(skill: Skill, path: str, seen: str | None) -> None:
    if seen is None:
        return
    present = dict(skill.files.values_list("path", "sha256")).get(path, "")
    if present and not seen:
        raise ValidationError(f"There is already a file “{path}”. Open it to replace it.")
    if present != seen:
        raise Conflict(f"{quoted(path)} has changed since you opened it. Reload the page.")


def _change(
    actor: Actor, skill: Skill, uploads: Mapping[str, Upload], without: Collection[str] = ()
) -> list[str]:
    before = {file.path: file for file in skill.files.all()}
    after = {path: file for path, file in before.items() if path not in without}
    sizes = {p: f.size for p, f in after.items()} | {p: len(u.content) for p, u in uploads.items()}
    if uploads and (problems := list(islice(_problems(skill, sizes, uploads), MOST_PROBLEMS))):
        raise ValidationError(problems)
    after |= {path: each.as_file(path, before.get(path)) for path, each in uploads.items()}

    old, new = ({path: file.summary for path, file in side.items()} for side in (before, after))
    changed = sorted(path for path in old | new if old.get(path) != new.get(path))
    if not changed:
        return []
    skill.files.filter(path__in=changed).delete()
    for path in after.keys() & changed:
        after[path].skill = skill
    SkillFile.objects.bulk_create(after[path] for path in changed if path in after)
    skill.save(update_fields=["updated_at"])
    detail = audit.changes(*({f"file {p}": side.get(p) for p in changed} for side in (old, new)))
    audit.record(actor, SkillAction.UPDATED, skill.name, detail)
    kinds = {
        "Adds": [path for path in changed if path not in old],
        "Changes": [path for path in changed if path in old and path in new],
        "Removes": [path for path in changed if path not in new],
    }
    return [f"{verb} files: {', '.join(paths)}." for verb, paths in kinds.items() if paths]


def _problems(skill: Skill, sizes: dict[str, int], uploads: Mapping[str, Upload]) -> Iterator[str]:
    """`sizes` has every file that the skill would hold. Contents are read only if they fit."""
    if excess := list(_over_the_limits(skill, sizes)):
        yield from excess
        return
    yield from path_problems(sizes)
    for path, upload in uploads.items():
        if holds_credentials(path[: limits.MAX_PATH_BYTES], upload.content):
            yield f"{quoted(path)} holds credentials, and every member and agent can read a skill."


def _over_the_limits(skill: Skill, sizes: dict[str, int]) -> Iterator[str]:
    for path, size in sizes.items():
        if size > limits.MAX_FILE_BYTES:
            yield f"{quoted(path)} is over {limits.MAX_FILE_BYTES // MB} MB, the limit for a file."
    others = SkillFile.objects.filter(skill__workspace=skill.workspace_id).exclude(skill=skill)
    elsewhere = others.aggregate(count=Count("pk"), size=Sum("size", default=0))
    count, size, name = len(sizes), sum(sizes.values()), f"“{skill.name}”"
    if count > limits.MAX_SKILL_FILES:
        yield f"{name} would have over {limits.MAX_SKILL_FILES:,} files, the limit for a skill."
    elif size > limits.MAX_SKILL_BYTES:
        yield f"{name} would be over {limits.MAX_SKILL_BYTES // MB} MB, the limit for a skill."
    elif count + elsewhere["count"] > limits.MAX_WORKSPACE_FILES:
        yield f"{name} would take the workspace over {limits.MAX_WORKSPACE_FILES:,} skill files."
    elif size + elsewhere["size"] > limits.MAX_WORKSPACE_BYTES:
        most = limits.MAX_WORKSPACE_BYTES // MB
        yield f"{name} would take the workspace over {most} MB of skills."
