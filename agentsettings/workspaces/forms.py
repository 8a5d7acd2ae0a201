"""The forms of the set-up, General, Projects, Members and API tokens pages."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models.functions import Lower

from agentsettings.common.characters import storable
from agentsettings.common.text import SLUG_LENGTH
from agentsettings.web.forms import AutonomyField, AutonomyForm, Picker, WordsField
from agentsettings.workspaces.access import Actor, actors_of, right_to_grant, teams_of
from agentsettings.workspaces.models import LoginRequest, Role, Scope, ServiceToken, User, Workspace
from agentsettings.workspaces.models.workspace import MAX_OFFLINE_HOURS
from agentsettings.workspaces.placement import group_names
from agentsettings.workspaces.services.invitations import MOST_AT_ONCE
from agentsettings.workspaces.services.tokens import right_to_confirm

# For reading pasted email addresses.
MAX_ADDRESS_LENGTH = 254
DISPLAY_NAME = re.compile(r'"[^"\n]{0,200}" ?(?=<)')
SEPARATORS = re.compile(r"""[\s,;:|<>()\[\]"“”«»、]+""")
DECORATION = "'‘`*.!?•-"
# What a mistyped address looks like, as opposed to a name.
DOTTED = re.compile(r"\w\.[a-z]{2,}$")


@dataclass(frozen=True)
class Pasted:
    addresses: list[str]
    """In lower case, each once."""
    ignored: list[str]
    """What may have been meant as an address, and has no @."""


class SignUpForm(forms.Form):
    name = forms.CharField(label="Your name", max_length=100, required=False)
    email = forms.EmailField(widget=forms.EmailInput({"autocomplete": "email"}))
    password = forms.CharField(
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="At least 8 characters, and not a common password.",
    )


class SetupForm(SignUpForm):
    workspace_name = forms.CharField(max_length=100, help_text="Usually your team's name.")
    coder_as_default = forms.BooleanField(
        label="Make the built-in Coder the workspace default",
        required=False,
        help_text="Runs that name no profile can then edit, use the shell and call ops tools. "
        "Otherwise they only read.",
    )
    example = forms.BooleanField(
        label="Also create an example workspace",
        required=False,
        help_text="A week of simulated runs to look around in. It takes about ten seconds.",
    )


class NewWorkspaceForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="You will be its owner.")


class WorkspaceForm(AutonomyForm):
    name = forms.CharField(max_length=100, help_text="Renaming does not change the address.")
    autonomy_level = AutonomyField(
        label="Autonomy",
        inherits=False,
        help_text="Applies where neither the profile nor the project sets a level.",
    )
    audit_retention_days = forms.TypedChoiceField(
        label="Keep audit events",
        choices=[
            ("", "For ever"),
            *((days, f"{days} days") for days in (7, 30, 90, 180, 365, 730)),
        ],
        coerce=int,
        empty_value=None,
        required=False,
        help_text="Older events are deleted for good, starting as soon as you save.",
    )
    offline_hours = forms.IntegerField(
        label="Offline hours",
        min_value=0,
        max_value=MAX_OFFLINE_HOURS,
        help_text="While the server is away, a connected machine goes on this long under the last "
        "rules that it heard. After that it refuses every call.",
    )

    field_order = ["name", "autonomy_level", "autonomy_overrides"]


class DeleteWorkspaceForm(forms.Form):
    confirmation = forms.CharField(
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"})
    )

    def __init__(self, *args: Any, actor: Actor) -> None:
        super().__init__(*args)
        self.fields["confirmation"].label = f"Type {actor.workspace.slug} to confirm"


class PauseForm(forms.Form):
    reason = forms.CharField(
        required=False,
        widget=forms.TextInput({"autofocus": True, "autocomplete": "off"}),
        help_text="Every member sees it, and every agent is told it.",
    )


class DeploySecretForm(forms.Form):
    secret = forms.CharField(
        label="New secret",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="At least 8 characters. It cannot be shown again.",
    )
    repeated = forms.CharField(
        label="Repeat it", strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )

    def clean_repeated(self) -> None:
        if self.cleaned_data["repeated"] != self.data.get("secret"):
            raise forms.ValidationError("The two entries differ.")


class ProjectForm(AutonomyForm):
    name = forms.CharField(
        max_length=SLUG_LENGTH, help_text="The handle that runs are launched with, such as web-app."
    )
    description = forms.CharField(max_length=200, required=False)
    repository = forms.CharField(
        max_length=500,
        required=False,
        help_text="Runs and sessions in a checkout of it belong to this project. Runners clone it "
        "and push to it.",
    )
    base_branch = forms.CharField(
        max_length=200, required=False, help_text="Blank uses the repository's default branch."
    )
    profile = forms.CharField(
        required=False,
        help_text="For runs and sessions that name none, unless their person has an active one.",
    )
    trusted = forms.BooleanField(
        label="Trust its checkout",
        required=False,
        help_text="Runs then take overlays from its .agentsettings/profiles folder, and Claude "
        "Code and Qwen Code load its settings, which can run commands.",
    )
    required_worker_groups = WordsField(
        required=False, help_text="A runner must have them all. A profile's own win over these."
    )
    autonomy_level = AutonomyField(
        label="Autonomy",
        inherits=True,
        help_text="Wins over the workspace's level; a profile's own level wins over this.",
    )

    field_order = [
        "name", "description", "repository", "base_branch", "profile", "trusted",
        "required_worker_groups", "autonomy_level",
    ]  # fmt: skip

    def __init__(self, *args: Any, workspace: Workspace, **kwargs: Any) -> None:
        super().__init__(*args, inherited=workspace.autonomy_level, **kwargs)
        self.profiles = workspace.profiles
        names = self.profiles.order_by(Lower("name"), "slug").values_list("slug", "name")
        # Even one that has become unusable stays listed, or saving would quietly drop it.
        chosen = [self.initial.get("profile"), storable(self["profile"].value() or "")]
        self.fields["profile"].widget = Picker(
            names.filter(enabled=True, subagent_only=False),
            kept={"": "Workspace default", **dict(names.filter(slug__in=chosen))},
            search_url=f"{workspace.url('profile_options')}?usable",
        )

    def clean_profile(self) -> object:
        slug = self.cleaned_data["profile"]
        profile = self.profiles.filter(slug=slug).first()
        if slug and not profile:
            raise forms.ValidationError("That profile is gone.")
        return profile

    def clean_required_worker_groups(self) -> list[str] | None:
        return group_names(self.cleaned_data["required_worker_groups"]) or None


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(
        choices=Role.choices,
        coerce=Role,
        initial=Role.MEMBER,
        help_text="Members read settings and launch runs. Admins change settings. "
        "Owners also appoint owners.",
    )

    def __init__(self, *args: Any, actor: Actor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Only the widget is limited, so that forcing another role gets the service's 403.
        offered = [(role.value, role.label) for role in Role if actor.can(right_to_grant(role))]
        self.fields["role"].widget.choices = offered


class InvitationForm(RoleForm):
    emails = forms.CharField(
        label="Email addresses",
        required=False,
        max_length=50_000,
        widget=forms.Textarea({"rows": 5, "spellcheck": "false"}),
        help_text="Paste them from anywhere: names and punctuation are ignored. "
        "Leave this empty for one link that anybody can use.",
    )

    field_order = ["emails", "role"]

    def clean_emails(self) -> Pasted:
        pasted = read_addresses(self.cleaned_data["emails"])
        count = len(pasted.addresses)
        if self.cleaned_data["emails"] and not count:
            raise forms.ValidationError("There is no email address in this.")
        if count > MOST_AT_ONCE:
            raise forms.ValidationError(
                f"That is {count} people. The most at once is {MOST_AT_ONCE}."
            )
        return pasted


def _lifetime_field() -> forms.Field:
    choices = [(7, "7 days"), (30, "30 days"), (90, "90 days"), (365, "1 year")]
    return forms.TypedChoiceField(label="Expires after", choices=choices, coerce=int, initial=90)


class ServiceTokenForm(forms.Form):
    name = forms.CharField(
        max_length=100, help_text="What the audit log will call it, such as “config-ci”."
    )
    scope = forms.TypedChoiceField(choices=ServiceToken.SCOPES, coerce=Scope, initial=Scope.READ)
    days = _lifetime_field()
    host_trusted = forms.BooleanField(
        required=False,
        label="Lend it my host trust",
        help_text="It can then change scripts, and servers that run a command or have a private "
        "address. With admin scope, whoever can merge the files can run code on this server.",
    )

    def __init__(self, *args: Any, actor: Actor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not actor.user.has_host_trust:
            del self.fields["host_trusted"]


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Where it will be used, such as “laptop”.")
    scope = forms.TypedChoiceField(choices=Scope.choices, coerce=Scope, initial=Scope.RUN)
    days = _lifetime_field()

    def __init__(self, *args: Any, actor: Actor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A team's members need that scope to approve calls, and get no more than their role allows.
        if not (actor.can_manage or teams_of(actor.user, actor.workspace).exists()):
            offered = [choice for choice in Scope.choices if choice[0] != Scope.ADMIN]
            self.fields["scope"].choices = offered  # type: ignore[attr-defined]


class LoginCodeForm(forms.Form):
    code = forms.CharField(max_length=20, help_text="The eight letters that your terminal shows.")


class LoginConfirmForm(forms.Form):
    workspace = forms.ChoiceField()

    def __init__(self, *args: Any, user: User, login: LoginRequest, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        actors = sorted(actors_of(user), key=lambda a: (a.workspace.is_example, a.workspace.name))
        choices = {a.workspace.slug: f"{a.workspace} ({a.workspace.slug})" for a in actors}
        allowed = [a.workspace.slug for a in actors if a.can(right_to_confirm(login))]
        self.fields["workspace"].choices = choices  # type: ignore[attr-defined]
        self.fields["workspace"].widget.choices = [(slug, choices[slug]) for slug in allowed]


def read_addresses(text: str) -> Pasted:
    """Finds the email addresses in what people paste from mail clients, spreadsheets and chat."""
    visible = "".join(c for c in text if unicodedata.category(c) != "Cf").replace("’", "'")
    addresses, ignored = [], []
    for line in unicodedata.normalize("NFKC", visible).splitlines():
        words = [word.strip(DECORATION) for word in SEPARATORS.split(DISPLAY_NAME.sub("", line))]
        if found := [word.lower() for word in words if "@" in word]:
            addresses += found
            ignored += [word for word in words if "@" not in word and DOTTED.search(word)]
        elif any(map(str.isalnum, line)):
            ignored.append(line.strip())
    addresses = list(dict.fromkeys(addresses))
    if wrong := [address for address in addresses if not _is_valid_address(address)]:
        raise ValidationError(f"Not an email address: {', '.join(wrong[:10])}")
    return Pasted(addresses, ignored)


def _is_valid_address(address: str) -> bool:
    try:
        validate_email(address)
    except ValidationError:
        return False
    return len(address) <= MAX_ADDRESS_LENGTH
