from typing import Any

from ninja import Field, Query, Router, Schema, Status

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from agentsettings.workspaces.services.workspaces import project_named
from profiles.choices import Effort, NativeTool, Theme
from profiles.models import PersonalProfile
from profiles.overlays.api import ResolvedOut
from profiles.overlays.rules import Resolved
from profiles.personal import services
from profiles.personal.resolving import resolved_for
from profiles.selectors import get_personal_profile, get_profile, personal_profiles_of

router = Router(tags=["personal profiles"])
own = Token(Right.RUN)
SHARED = "Null keeps the shared profile's."


class PersonalSettings(Schema):
    name: str = ""
    slug: str = Field("", description="Left empty, it is derived from the name.")
    color: str = Field("", description="Such as #4f46e5. It starts as the shared profile's.")
    prompt: str = Field("", description="Added after the shared profile's prompt.")
    model: str | None = Field(None, description=f"{SHARED} A Fixed model cannot be changed.")
    reasoning_effort: Effort | None = Field(None, description=SHARED)
    theme: Theme | None = Field(None, description=SHARED)
    capability_allowlist: list[str] | None = Field(
        None, description=f"Runs keep the tools that the shared profile grants too. {SHARED}"
    )
    native_tools: list[NativeTool] | None = Field(
        None, description=f"Runs keep those of the CLI's tools that both list. {SHARED}"
    )
    visible_skills: list[str] | None = Field(
        None, description=f"Runs keep the skills that the shared profile may read too. {SHARED}"
    )


class PersonalProfileChanges(PersonalSettings, Input):
    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True, exclude={"based_on"})


class PersonalProfileIn(PersonalProfileChanges):
    name: str
    based_on: str = Field(description="The slug of a shared profile that you may run.")


class PersonalProfileOut(PersonalSettings):
    based_on: str
    handle: str = Field(description="Launch it by giving this as a run's `profile`.")


@router.get("/me/profiles", response=Page[PersonalProfileOut])
def list_personal_profiles(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    """Your own profiles. Nobody else can list them, whatever their role."""
    return window.of([_described(each) for each in personal_profiles_of(request.auth)])


@router.post("/me/profiles", response={201: PersonalProfileOut}, auth=own)
def create_personal_profile(request: ApiRequest, body: PersonalProfileIn) -> Status[dict[str, Any]]:
    """Makes a profile of your own from a shared one, whose access it can narrow but never widen."""
    shared = get_profile(request.auth, slug=body.based_on.lower())
    personal = services.personal_profile_create(request.auth, shared, body.given())
    return Status(201, _described(personal))


@router.get("/me/profiles/{slug}", response=PersonalProfileOut)
def read_personal_profile(request: ApiRequest, slug: str) -> dict[str, Any]:
    return _described(get_personal_profile(request.auth, slug=slug))


@router.get("/me/profiles/{slug}/resolved", response=dict[str, ResolvedOut])
def resolve_personal_profile(
    request: ApiRequest, slug: str, project: str = ""
) -> dict[str, Resolved]:
    """What its runs get, and where each value comes from."""
    place = project_named(request.auth, project) if project else None
    return resolved_for(get_personal_profile(request.auth, slug=slug), place)


@router.patch("/me/profiles/{slug}", response=PersonalProfileOut, auth=own)
def update_personal_profile(
    request: ApiRequest, slug: str, body: PersonalProfileChanges
) -> dict[str, Any]:
    """Changes only the fields that are given. Running runs follow its tools and skills at once."""
    personal = get_personal_profile(request.auth, slug=slug)
    return _described(services.personal_profile_update(request.auth, personal, body.given()))


@router.delete("/me/profiles/{slug}", response={204: None}, auth=own)
def delete_personal_profile(request: ApiRequest, slug: str) -> Status[None]:
    """Its unfinished runs stop, and none of its runs can be followed up."""
    services.personal_profile_delete(request.auth, get_personal_profile(request.auth, slug=slug))
    return Status(204, None)


def _described(personal: PersonalProfile) -> dict[str, Any]:
    names = {"based_on": personal.based_on.slug, "handle": personal.handle}
    return services.settings_of(personal) | names
