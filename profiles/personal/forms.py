from typing import Any

from django import forms
from django.db.models import Q
from django.http import QueryDict

from agentsettings.web.forms import ProseField
from capabilities.inventory import inventory_of
from capabilities.models import Skill
from capabilities.tools import Kind, Tier
from profiles.access.overlays import LIMITS
from profiles.access.resolution import resolve_access
from profiles.choices import Effort, NativeTool, Theme
from profiles.forms.avatars import AvatarField
from profiles.forms.base import checkboxes, in_saved_order
from profiles.models import PersonalProfile, Profile
from profiles.overlays.rules import PERSONAL_FIELDS
from profiles.overlays.views import INHERIT, offer_models
from profiles.personal.services import COLUMNS, settings_of
from profiles.policy import Access, grants

# With more tools than this, a server's are chosen together.
MOST_TOOLS_LISTED = 200


def all_or_some(label: str) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label,
        choices=[("all", "All that the shared profile allows"), ("some", "Only those I tick")],
        widget=forms.RadioSelect,
        template_name="forms/wide_field.html",  # type: ignore[call-arg]
    )


def ticks(label: str, help_text: str = "") -> forms.MultipleChoiceField:
    return checkboxes((), label=label, help_text=help_text, template_name="personal/ticks.html")


class PersonalProfileForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Nobody else sees it.")
    slug = forms.CharField(
        required=False, help_text="You launch it as me/SLUG. Left empty, it comes from the name."
    )
    color = forms.CharField(widget=forms.ColorInput)
    image = AvatarField(label="Avatar", widget=forms.FileInput({"accept": "image/*"}))
    remove_image = forms.BooleanField(label="Remove the avatar", required=False)
    theme = forms.ChoiceField(
        choices=[INHERIT, *Theme.choices], required=False, help_text="Styles its runs' pages."
    )

    prompt = ProseField(
        rows=6, required=False, help_text="Added after the shared profile's prompt, which stays."
    )
    model = forms.ChoiceField(required=False, help_text="A task's own model overrides it.")
    reasoning_effort = forms.ChoiceField(choices=[INHERIT, *Effort.choices], required=False)

    which_capability_allowlist = all_or_some("Tools")
    capability_allowlist = ticks(
        "Tools to keep", "Every run keeps the baseline, such as run.report and skill.read."
    )
    which_native_tools = all_or_some("The CLI's own tools")
    native_tools = ticks("The CLI's tools to keep")
    which_visible_skills = all_or_some("Skills")
    visible_skills = ticks("Skills to keep")

    sections = {
        "Identity": ["name", "slug", "color", "image", "theme", "remove_image"],
        "Prompt and model": ["prompt", "model", "reasoning_effort"],
        "Tools and skills": [each for name in LIMITS for each in (f"which_{name}", name)],
    }

    def __init__(self, personal: PersonalProfile, data: QueryDict | None, files: Any) -> None:
        self.saved = personal.values
        which = {f"which_{name}": "some" if name in self.saved else "all" for name in LIMITS}
        super().__init__(data, files, initial=settings_of(personal) | which)
        if self.is_bound:  # The browser keeps the chosen file if the form comes back with errors.
            self.fields["image"].widget.attrs["hx-preserve"] = True
        if not personal.png:
            del self.fields["remove_image"]
        shared = personal.based_on
        offer_models(self.fields["model"], shared, self.saved.get("model"))
        access = resolve_access(shared.workspace, shared)
        on_offer = {
            "capability_allowlist": _tools(shared, access),
            "native_tools": {name: NativeTool(name).label for name in access.native_tools},
            "visible_skills": _skills(shared, access),
        }
        for name, labels in on_offer.items():
            # What is saved stays listed, or saving again would drop it unseen.
            rest = {each: each for each in self.saved.get(name, ()) if each not in labels}
            self.fields[name].choices = [*(labels | rest).items()]  # type: ignore[attr-defined]

    def layout(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [
            (title, [self[name] for name in names if name in self.fields])
            for title, names in self.sections.items()
        ]

    def values(self) -> dict[str, Any]:
        values = {name: self.cleaned_data[name] for name in [*COLUMNS, *PERSONAL_FIELDS]}
        for name in LIMITS:
            is_narrowed = self.cleaned_data[f"which_{name}"] == "some"
            ticked = in_saved_order(values[name], self.saved.get(name))
            values[name] = ticked if is_narrowed else None
        return values


def _tools(shared: Profile, access: Access) -> dict[str, str]:
    """By grant alone, since autonomy and rules differ from project to project."""
    granted = [
        tool
        for tool in inventory_of(shared.workspace)
        if tool.tier is not Tier.BASELINE
        and access.first_held(grants.covering(tool))
        and (not tool.needs or tool.needs in access.switches)
    ]
    singly = [
        tool.name
        for tool in granted
        if tool.kind is Kind.TOOL
        and grants.is_well_formed(tool.name)
        and (len(granted) <= MOST_TOOLS_LISTED or not tool.server_id)
    ]
    servers = {f"{tool.server}.*": f"All of {tool.server}" for tool in granted if tool.server_id}
    return dict(sorted((servers | {name: name for name in singly}).items()))


def _skills(shared: Profile, access: Access) -> dict[str, str]:
    """Those of every project."""
    in_scope = Q(profile=None) | Q(profile=shared)
    skills = Skill.objects.filter(in_scope, workspace=shared.workspace_id, enabled=True)
    names = skills.order_by("name").values_list("name", flat=True)
    return {name: name for name in names if access.skills.allows(name)}
