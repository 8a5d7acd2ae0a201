"""The form that builds a rule, and the one that tries a call."""

import glob
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from agentsettings.common.autonomy import Effect
from agentsettings.common.masks import MASK
from agentsettings.common.text import unix_newlines
from agentsettings.common.validation import parse_json
from agentsettings.web.forms import WordsField
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.models.audit import TOOL_HELD, Outcome
from capabilities.inventory import inventory_of
from capabilities.tools import Kind
from profiles.forms.pickers import profile_picker
from profiles.policy import grants
from profiles.policy.footprint import EDIT, OTHER, READ, SHELL, WEB, Command
from profiles.policy.native import footprint_from_json
from profiles.policy.rules import Approver, Mode, Rule, RuleError
from profiles.policy.rules.rule import (
    EVERY_TOOL,
    LONGEST_PATTERN,
    LONGEST_REASON,
    NATIVE_TOOLS,
    TEAM_PREFIX,
)
from profiles.rules.services import free_name
from profiles.rules.wording import DEEDS

SIDES = ("when", "unless")
BLANK = {"effect": Effect.DENY, "approver": Approver.ADMIN, "mode": Mode.ENFORCE}
# What a person who tries one of these tools types, in place of JSON.
MAIN_ARGUMENT = {SHELL: "command", READ: "path", EDIT: "path", WEB: "url", OTHER: "name"}
PREFILLED = 5
PLAIN_WORD = re.compile(r"[\w./:@-]{1,60}")


def _code_box(placeholder: str, rows: int = 2) -> forms.Textarea:
    attrs = {"class": "code", "spellcheck": "false", "autocapitalize": "none"}
    return forms.Textarea({"rows": rows, "placeholder": placeholder, **attrs})


class LinesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> str:
        return unix_newlines(super().to_python(value) or "")

    def clean(self, value: Any) -> Any:
        return [line.strip() for line in super().clean(value).split("\n") if line.strip()]


class ArgumentsField(LinesField):
    """Lines of `name = pattern`."""

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            value = [f"{name} = {each}" for name in sorted(value) for each in value[name]]
        return super().prepare_value(value)

    def clean(self, value: Any) -> dict[str, list[str]]:
        named: dict[str, list[str]] = {}
        for line in super().clean(value):
            name, equals, pattern = line.partition(" = " if " = " in line else "=")
            if not equals:
                raise ValidationError(f"Write “{line[:60]}” as name = pattern.")
            named.setdefault(name.strip(), []).append(pattern.strip())
        return named


def _condition_fields() -> dict[str, forms.Field]:
    return {
        "commands": LinesField(
            label="Commands",
            widget=_code_box("git push --force"),
            help_text="One a line: a program, its subcommands, and flags in any order or spelling.",
        ),
        "does": forms.MultipleChoiceField(
            label="What it does",
            choices=[(deed.value, words.capitalize()) for deed, words in DEEDS.items()],
            widget=forms.CheckboxSelectMultiple,
        ),
        "paths": LinesField(
            label="Paths",
            widget=_code_box("*.pem\n~/.gnupg/"),
            help_text="One a line, as in .gitignore. / is the checkout, ~/ home and // the disk.",
        ),
        "hosts": LinesField(
            label="Hosts",
            widget=_code_box("*.acme.example"),
            help_text="One a line, with no scheme or port.",
        ),
        "arguments": ArgumentsField(
            label="Arguments",
            widget=_code_box("owner = acme\noptions.database = prod*"),
            help_text="One name = pattern a line. Repeat a name to give it another pattern.",
        ),
        "read_only_sql": forms.CharField(
            label="Read-only SQL",
            widget=forms.TextInput({"placeholder": "query", "class": "code"}),
            help_text="The name of the argument whose SQL only reads.",
        ),
    }


CONDITIONS = list(_condition_fields())


class ScopedForm(forms.Form):
    project = forms.ChoiceField(required=False)
    profile = forms.CharField(required=False)

    def list_scopes(self, actor: Actor, *, no_project: str, no_profile: str) -> None:
        names = actor.workspace.projects.values_list("name", "name")
        self.fields["project"].choices = [("", no_project), *names]  # type: ignore[attr-defined]
        chosen = self.data.get("profile") if self.is_bound else self.initial.get("profile")
        self.fields["profile"].widget = profile_picker(
            actor, chosen, kept={"": no_profile}, only_usable=False
        )


class RuleForm(ScopedForm):
    """`saved` and `values()` are a rule as the API shows it."""

    name = forms.CharField(help_text="Lower case, such as no-force-push.")
    effect = forms.ChoiceField(
        choices=[(each.value, each.capitalize()) for each in Effect],
        widget=forms.RadioSelect,
        help_text="Allow only skips the autonomy level's question.",
    )
    approver = forms.ChoiceField(
        label="Who answers",
        choices=[
            (Approver.ADMIN.value, "An admin, in the inbox"),
            (Approver.PERSON.value, "The person whose run it is"),
        ],
        help_text="With a team, nobody answers for their own run.",
    )
    tools = WordsField(
        help_text="A tool, a server such as github.*, a tier, or * for all. The native tools are "
        "the agent's own. native.read, .edit and .web also cover what a shell command names."
    )
    reason = forms.CharField(
        required=False,
        max_length=LONGEST_REASON,
        help_text="The agent is told this, so say what to do instead.",
    )
    mode = forms.ChoiceField(
        choices=[(each.value, each.capitalize()) for each in Mode],
        widget=forms.RadioSelect,
        help_text="Watch only records what it would have done.",
    )

    def __init__(self, actor: Actor, data: QueryDict | None, saved: Mapping[str, Any]) -> None:
        conditions = {
            f"{side}_{key}": value for side in SIDES for key, value in saved.get(side, {}).items()
        }
        super().__init__(data, initial={**BLANK, **saved, **conditions})
        self.workspace = actor.workspace
        teams = [
            (TEAM_PREFIX + each.name, f"The team {each}") for each in self.workspace.teams.all()
        ]
        self.fields["approver"].choices += teams  # type: ignore[attr-defined]
        self.list_scopes(actor, no_project="Every project", no_profile="Every profile")
        for side in SIDES:
            for key, field in _condition_fields().items():
                field.required = False
                if side == "unless":  # A conflict or an error names a control by its label alone.
                    field.label = f"{field.label} (unless)"
                self.fields[f"{side}_{key}"] = field
        for name in ("name", "tools"):
            self.fields[name].widget.attrs |= {"autocomplete": "off", "autocapitalize": "none"}

    def conditions(self) -> dict[str, list[forms.BoundField]]:
        return {side: [self[f"{side}_{key}"] for key in CONDITIONS] for side in SIDES}

    def tool_suggestions(self) -> list[str]:
        offered = grants.suggestions(list(inventory_of(self.workspace)))
        return [*NATIVE_TOOLS[:-1], EVERY_TOOL, "outside.*", "native.*", OTHER, *offered]

    def values(self) -> dict[str, Any]:
        values = {name: self.cleaned_data[name] for name in self.base_fields}
        for side in SIDES:
            given = {key: self._condition(f"{side}_{key}") for key in CONDITIONS}
            values[side] = {key: value for key, value in given.items() if value}
        return values | {name: values[name] or None for name in ("project", "profile")}

    def clean(self) -> None:
        """The service checks this too, but does not say which condition is at fault."""
        try:
            if not self.errors:
                Rule.from_json(self.values())
        except RuleError as error:
            control = error.field.replace(".", "_")
            self.add_error(control if control in self.fields else None, error.message)

    def _condition(self, name: str) -> Any:
        """One that was left alone stays as it is saved, even if typing could not produce that."""
        field, saved = self.fields[name], self.initial.get(name)
        is_edited = field.has_changed(field.prepare_value(saved), self[name].data)
        return self.cleaned_data[name] if is_edited else saved


class TrialForm(ScopedForm):
    tool = forms.CharField(
        initial=SHELL,
        max_length=LONGEST_PATTERN,
        widget=forms.TextInput({"list": "known-tools", "autocomplete": "off"}),
    )
    call = forms.CharField(
        label="Command, path, address or JSON arguments",
        required=False,
        widget=_code_box("git push --force origin main", rows=1),
    )
    call.widget.attrs["data-enter-submits"] = True

    def __init__(self, actor: Actor, data: QueryDict | None, *, profile: str) -> None:
        super().__init__(data, initial={"profile": profile})
        self.workspace = actor.workspace
        self.list_scopes(actor, no_project="None", no_profile="None")

    def known_tools(self) -> list[str]:
        tools = inventory_of(self.workspace).of(Kind.TOOL)
        return [*NATIVE_TOOLS, *(tool.name for tool in tools)]

    def arguments(self) -> dict[str, Any]:
        tool, typed = self.cleaned_data["tool"], unix_newlines(self.cleaned_data["call"])
        if not typed and tool in MAIN_ARGUMENT:
            raise ValidationError(f"Type a {MAIN_ARGUMENT[tool]} to try.")
        with suppress(ValidationError):
            if isinstance(arguments := parse_json(typed or "{}"), dict):
                return arguments
        if tool not in MAIN_ARGUMENT:
            raise ValidationError('Write its arguments as a JSON object, like {"owner": "acme"}.')
        return {MAIN_ARGUMENT[tool]: typed}


def draft_from(call: AuditEvent) -> dict[str, Any]:
    """A rule about calls like this one: to spare people its question, or else to refuse it."""
    was_asked = call.action == TOOL_HELD or call.outcome == Outcome.PROMPTED
    effect = Effect.ALLOW if was_asked and "rule" not in call.detail else Effect.DENY
    when = _like(call.target, call.detail)
    subject = when["commands"][0] if "commands" in when else call.target.removeprefix("native.")
    name = free_name(call.workspace, f"{effect} {subject}")
    return {"name": name, "effect": effect.value, "tools": [call.target], "when": when}


def _like(tool: str, detail: Mapping[str, Any]) -> dict[str, Any]:
    with suppress(ValueError):
        footprint = footprint_from_json(detail.get("footprint"))
        if commands := [c for c in footprint.commands if _is_whole(c.program) and not c.is_wrapper]:
            return {"commands": list(dict.fromkeys(map(_as_pattern, commands)))[:PREFILLED]}
        paths = list(filter(_is_whole, [*footprint.reads, *footprint.writes]))
        if tool in {READ, EDIT} and paths:
            roots = [(footprint.checkout, "/"), (footprint.home, "~/")]
            return {"paths": [_from_its_root(path, roots) for path in paths[:PREFILLED]]}
        if tool == WEB and (hosts := list(filter(_is_whole, footprint.hosts))):
            return {"hosts": hosts[:PREFILLED]}
    arguments = detail.get("arguments")
    if not isinstance(arguments, dict) or "withheld" in arguments:
        return {}
    short = {
        name: [glob.escape(value)]
        for name, value in arguments.items()
        if isinstance(value, str) and _is_whole(value) and len(value) <= 60 and value.isprintable()
    }
    return {"arguments": dict(list(short.items())[:PREFILLED])} if short else {}


def _is_whole(logged: str) -> bool:
    """A pattern made from a masked value would match the log's copy of a call, and no real one."""
    return bool(logged) and MASK not in logged


def _as_pattern(command: Command) -> str:
    """Narrow, since a person can delete a word more easily than think of one."""
    words = takewhile(PLAIN_WORD.fullmatch, command.words[:2])
    flags = filter(PLAIN_WORD.fullmatch, sorted(command.flags)[:2])
    return shlex.join([command.program, *words, *flags])


def _from_its_root(path: str, roots: list[tuple[str, str]]) -> str:
    """So that the rule also holds on other people's machines."""
    for root, written in roots:
        if root and path.startswith(f"{root}/"):
            return written + _literal(path.removeprefix(f"{root}/"))
    return "//" + _literal(path.lstrip("/"))


def _literal(path: str) -> str:
    return re.sub(r"[\\*?\[]", r"\\\g<0>", path)
