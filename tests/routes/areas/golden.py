from functools import cached_property

from governor.learning.models import Case, Evaluation, Result
from governor.learning.proposals import propose
from tests.routes.roles import ADMIN, ADMIN_DIALOG, OWNER
from tests.support.cast import launch, make_profile

PROFILE = "w/{workspace}/settings/profiles/{audited_id}"

PAGES = {
    f"{PROFILE}/cases": {"GET": ADMIN},
    f"{PROFILE}/cases/new": ADMIN_DIALOG,
    f"{PROFILE}/cases/import": ADMIN_DIALOG,
    f"{PROFILE}/cases/{{case}}/edit": ADMIN_DIALOG,
    f"{PROFILE}/cases/{{case}}/delete": ADMIN_DIALOG,
    f"{PROFILE}/audits": {"POST": ADMIN},
    f"{PROFILE}/audits/schedule": ADMIN_DIALOG,
    f"{PROFILE}/audits/{{golden_audit}}": {"GET": ADMIN},
    f"{PROFILE}/audits/{{golden_audit}}/cancel": ADMIN_DIALOG,
    f"{PROFILE}/audits/{{golden_audit}}/results/{{golden_result}}": {"POST": ADMIN},
    f"{PROFILE}/proposals/{{audited_proposal}}/audit": {"POST": OWNER},
    "w/{workspace}/runs/{audited_run}/case": ADMIN_DIALOG,
}
API = {
    "profiles/{audited}/cases": ADMIN_DIALOG,
    "profiles/{audited}/cases/import": {"POST": ADMIN},
    "profiles/{audited}/cases/{case}": {"PATCH": ADMIN, "DELETE": ADMIN},
    "profiles/{audited}/audits": ADMIN_DIALOG,
    "profiles/{audited}/audits/{golden_audit}": {"GET": ADMIN},
    "profiles/{audited}/audits/{golden_audit}/cancel": {"POST": ADMIN},
    "profiles/{audited}/audits/{golden_audit}/results/{golden_result}": {"PATCH": ADMIN},
}
BODIES = {
    "profiles/{audited}/cases": {"name": "New", "prompt": "Go."},
    "profiles/{audited}/audits/{golden_audit}/results/{golden_result}": {"passed": True},
}


class Subjects:
    @cached_property
    def _case(self):
        profile, project = (
            make_profile(self.owner, "Audited"),
            self.owner.workspace.projects.first(),
        )
        return Case.objects.create(profile=profile, project=project, name="Sum", prompt="2 + 2?")

    @property
    def audited(self):
        return self._case.profile.slug

    @property
    def audited_id(self):
        return self._case.profile_id

    @property
    def audited_run(self):
        return launch(self.holder, self._case.profile).run.pk

    @property
    def audited_proposal(self):
        return propose(self._case.profile, "hurry", {"max_turns": 5}, subject="", evidence={}).pk

    @property
    def case(self):
        return self._case.pk

    @cached_property
    def golden_audit(self):
        return Evaluation.objects.create(profile=self._case.profile, version=1).pk

    @property
    def golden_result(self):
        outcome = {"is_settled": True, "passed": True}
        return Result.objects.create(evaluation_id=self.golden_audit, checks={}, **outcome).pk
