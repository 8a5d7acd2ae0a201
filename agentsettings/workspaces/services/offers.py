"""The workspaces that a person with a verified address can join without a link."""

from dataclasses import dataclass

from agentsettings.workspaces.access import Actor, memberships, workspaces_of
from agentsettings.workspaces.models import Role, User, Workspace
from agentsettings.workspaces.services.domains import domain_join, domains_admitting
from agentsettings.workspaces.services.invitations import invitation_redeem, invitations_for


@dataclass(frozen=True)
class Offer:
    workspace: Workspace
    role: str
    invited_by: User | None = None

    @property
    def owners(self) -> list[User]:
        """Names are not unique, so this is how a person tells which one they were told of."""
        rows = memberships().filter(content_object=self.workspace, permission__codename=Role.OWNER)
        return [row.user for row in rows]


def offers_to(user: User) -> list[Offer]:
    domains = domains_admitting(user).select_related("workspace").order_by("workspace_id")
    offers = {domain.workspace: Offer(domain.workspace, Role.MEMBER) for domain in domains}
    for each in invitations_for(user):
        offers[each.workspace] = Offer(each.workspace, each.role, each.invited_by)
    joined = set(workspaces_of(user))
    return [offer for offer in offers.values() if offer.workspace not in joined]


def offer_accept(user: User, slug: str) -> Actor:
    for invitation in invitations_for(user):
        if invitation.workspace.slug == slug:
            return invitation_redeem(invitation, user)
    return domain_join(user, slug)
