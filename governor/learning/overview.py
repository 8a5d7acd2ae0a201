"""What the governor knows of a profile, as far as one person may see it."""

from dataclasses import dataclass
from functools import cached_property

from agentsettings.errors import Forbidden
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Role
from governor.inbox.models import Status
from governor.inbox.selectors import Row, visible_decisions
from governor.learning import charts, proposals
from governor.learning.freezing import freeze_of
from governor.learning.golden.audits import audit_under_way
from governor.learning.golden.models import Audit
from governor.learning.golden.summaries import Summary, latest_summary
from governor.learning.models import Watch
from governor.learning.standings import Standing, standings_of
from profiles.models import Profile


@dataclass
class Overview:
    actor: Actor
    profile: Profile

    def __post_init__(self) -> None:
        if not self.actor.is_admin:
            raise Forbidden("Only a workspace owner or admin may read this. Your role is member.")

    @property
    def shows_drift(self) -> bool:
        return self.actor.role is Role.OWNER

    @cached_property
    def freeze(self) -> Watch | None:
        return freeze_of(self.profile) if self.shows_drift else None

    @cached_property
    def proposals(self) -> list[Row]:
        pending = visible_decisions(self.actor, status=Status.PENDING, kind=proposals.KIND)
        return [Row(self.actor, each) for each in pending.filter(profile=self.profile).reverse()]

    @cached_property
    def audit(self) -> Summary | None:
        return latest_summary(self.profile)

    @cached_property
    def audit_under_way(self) -> Audit | None:
        return audit_under_way(self.profile)

    @cached_property
    def models(self) -> list[Standing]:
        return standings_of(self.profile)

    @cached_property
    def history(self) -> charts.History | None:
        return charts.history_of(self.profile, with_drift=self.shows_drift)
