"""A real object in Acme for each placeholder in the table."""

from functools import cached_property

from agentsettings.workspaces.models import Role, Scope
from agentsettings.workspaces.services.invitations import invitation_create, open_invitation
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.projects import project_create
from agentsettings.workspaces.services.tokens import token_create
from profiles.services.editing import Attachments, profile_create
from tests.support.cast import launch, make_user
from tests.support.images import picture


class Subjects:
    """Made on demand. What a person can own belongs to `holder`."""

    agent = "claude"
    model_id = "claude-sonnet-5-5"
    number = 1
    setup_secret = "0" * 64

    def __init__(self, owner, holder):
        self.owner, self.holder = owner, holder
        self.workspace = owner.workspace.slug

    def __getitem__(self, name):
        return getattr(self, name)

    @cached_property
    def invitation_secret(self):
        return invitation_create(self.owner, role=Role.MEMBER)

    @property
    def invitation_id(self):
        return open_invitation(self.invitation_secret).pk

    @property
    def user_id(self):
        return member_add(make_user("colleague"), self.owner.workspace, Role.MEMBER).user.pk

    @property
    def project(self):
        return project_create(self.owner, name="website").name

    @property
    def token_id(self):
        token_create(self.holder, name="laptop", scope=Scope.READ, days=1)
        return self.holder.user.api_tokens.get(name="laptop").pk

    @cached_property
    def _profile(self):
        return profile_create(self.owner, {"name": "Helper"}, attachments=Attachments(picture()))

    @property
    def profile(self):
        return self._profile.slug

    @property
    def profile_id(self):
        return self._profile.pk

    @property
    def run_id(self):
        return launch(self.holder).run.pk
