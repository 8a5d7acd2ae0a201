from django.urls import include, path

from governor.learning import api
from governor.learning.rollouts import api as rollouts_api
from governor.learning.views import golden, governor, rollouts

below_a_profile = [
    path("cases", golden.golden_set, name="golden_set"),
    path("cases/new", golden.case_new, name="case_new"),
    path("cases/import", golden.case_import, name="case_import"),
    path("cases/<int:case_id>/edit", golden.case_edit, name="case_edit"),
    path("cases/<int:case_id>/delete", golden.case_delete, name="case_delete"),
    path("audits", golden.evaluation_start, name="golden_audit_start"),
    path("audits/<int:evaluation_id>", golden.evaluation_detail, name="golden_audit"),
    path("audits/<int:evaluation_id>/cancel", golden.evaluation_cancel, name="golden_audit_cancel"),
    path(
        "audits/<int:evaluation_id>/results/<int:result_id>", golden.result_mark, name="result_mark"
    ),
    path("proposals/<int:decision_id>/audit", golden.proposal_evaluate, name="proposal_audit"),
    path("rollouts/<int:rollout_id>/stop", rollouts.stop, name="rollout_stop"),
    path("rollouts/<int:rollout_id>/promote", rollouts.promote, name="rollout_promote"),
]

in_workspace = [
    path(
        "settings/profiles/<int:profile_id>/governor",
        governor.governor_view,
        name="profile_governor",
    ),
    path("settings/profiles/<int:profile_id>/governor/lift", governor.lift, name="freeze_lift"),
    path("settings/proposals/<int:proposal_id>", governor.decide, name="proposal_decide"),
    path("settings/proposals/<int:proposal_id>/try", rollouts.try_proposal, name="proposal_try"),
    path("runs/<int:run_id>/rate", governor.rate, name="run_rate"),
    path("settings/profiles/<int:profile_id>/", include(below_a_profile)),
    path("runs/<int:run_id>/case", golden.case_from_run, name="case_from_run"),
]

routers = [api.router, api.golden_router, rollouts_api.router]
