"""Browsing and changing a skill's files. A file is shown as escaped text, or downloaded."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.common import skill_files as limits
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import file_download, form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.models import SkillFile
from capabilities.skills import files
from capabilities.skills.selectors import file_of
from capabilities.skills.services import skill_named

SHOWN_CHARACTERS = 200_000
OPEN_UP_TO = 30  # With more files than this, folders start closed.


class UploadForm(forms.Form):
    file = forms.FileField(
        allow_empty_file=True,
        help_text=f"Up to {limits.MAX_FILE_BYTES // limits.MB} MB. Every member can read it.",
    )


class AddForm(UploadForm):
    folder = forms.CharField(
        required=False, help_text="Such as scripts or references. Empty puts it beside SKILL.md."
    )


@dataclass(frozen=True)
class Row:
    """A step through the tree: a file, the start of a folder or, with neither, a folder's end."""

    file: SkillFile | None = None
    opens: str = ""
    is_open: bool = False


@page(get=Right.READ)
def browse(request: HttpRequest, actor: Actor, name: str, path: str = "") -> HttpResponse:
    skill = skill_named(actor.workspace, name)
    listed = list(skill.files.all())
    chosen = file_of(skill, path) if path else None
    text = chosen.text if chosen else None
    context = {
        "skill": skill,
        "rows": _rows(listed, chosen),
        "count": len(listed),
        "size": sum(file.size for file in listed),
        "most_files": limits.MAX_SKILL_FILES,
        "most_bytes": limits.MAX_SKILL_BYTES,
        "chosen": chosen,
        "text": text and text[:SHOWN_CHARACTERS],
        "is_cut": len(text or "") > SHOWN_CHARACTERS,
    }
    return render_page(request, "skills/files.html", context)


@page(get=Right.READ)
def download(request: HttpRequest, actor: Actor, name: str, path: str) -> HttpResponse:
    file = file_of(skill_named(actor.workspace, name), path)
    return file_download(bytes(file.content), filename=file.name)


@page(get=Right.MANAGE, post=Right.MANAGE)
def add(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    skill_named(actor.workspace, name)
    form = AddForm(submitted(request), request.FILES or None)
    if form.is_valid():
        sent, folder = form.cleaned_data["file"], form.cleaned_data["folder"].removesuffix("/")
        path = f"{folder}/{sent.name}" if folder else sent.name
        with errors_beside_fields(form):
            files.skill_file_put(actor, name, path, files.Upload(sent.read()), seen="")
            messages.success(request, f"File “{path}” added.")
            return redirect(actor.workspace.url("skill_file", name, path))
    return render_dialog(request, "skills/upload.html", {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def replace(request: HttpRequest, actor: Actor, name: str, path: str) -> HttpResponse:
    file = file_of(skill_named(actor.workspace, name), path)
    form = UploadForm(submitted(request), request.FILES or None)
    if form.is_valid():
        upload = files.Upload(form.cleaned_data["file"].read())
        with errors_beside_fields(form):
            files.skill_file_put(actor, name, path, upload, seen=_seen(request))
            messages.success(request, f"File “{path}” replaced.")
            return redirect(actor.workspace.url("skill_file", name, path))
    context = {"form": form, "file": file}
    return render_dialog(request, "skills/upload.html", context, status=form_status(form))


@page(post=Right.MANAGE)
def set_run_bit(request: HttpRequest, actor: Actor, name: str, path: str) -> HttpResponse:
    executable = "executable" in request.POST
    file = files.skill_file_set_executable(actor, name, path, executable, seen=_seen(request))
    messages.success(
        request, f"“{path}” is {'now' if file.executable else 'no longer'} executable."
    )
    return redirect(actor.workspace.url("skill_file", name, path))


@page(get=Right.MANAGE, post=Right.MANAGE)
def delete(request: HttpRequest, actor: Actor, name: str, path: str) -> HttpResponse:
    file = file_of(skill_named(actor.workspace, name), path)
    if request.method == "POST":
        files.skill_file_delete(actor, name, path, seen=_seen(request))
        messages.success(request, f"File “{path}” deleted.")
        return redirect(actor.workspace.url("skill_files", name))
    context = {"subject": file, "consequence": "Steps in the skill that use it will fail."}
    return render_dialog(request, "components/confirm_delete.html", context)


def _seen(request: HttpRequest) -> str | None:
    """A file's page puts its hash in each button's address, so that a stale tab changes nothing."""
    return request.GET.get("seen")


def _rows(listed: list[SkillFile], chosen: SkillFile | None, depth: int = 0) -> Iterator[Row]:
    """Flat, since a template that included itself would overflow the stack in a deep tree."""
    by_folder = defaultdict(list)
    for file in sorted(listed, key=lambda file: file.path.casefold()):
        folders = file.path.split("/")[depth:-1]
        by_folder[folders[0] if folders else ""].append(file)
    yield from map(Row, by_folder.pop("", ()))
    for name, inside in by_folder.items():
        yield Row(opens=name, is_open=chosen in inside or len(listed) <= OPEN_UP_TO)
        yield from _rows(inside, chosen, depth + 1)
        yield Row()
