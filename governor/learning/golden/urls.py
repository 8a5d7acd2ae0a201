from django.urls import include, path

from governor.learning.golden import views

below_a_profile = [
    path("cases", views.golden_set, name="golden_set"),
    path("cases/new", views.case_new, name="case_new"),
    path("cases/import", views.case_import, name="case_import"),
    path("cases/<int:case_id>/edit", views.case_edit, name="case_edit"),
    path("cases/<int:case_id>/delete", views.case_delete, name="case_delete"),
    path("audits", views.audit_start, name="golden_audit_start"),
    path("audits/schedule", views.schedule, name="golden_schedule"),
    path("audits/<int:audit_id>", views.audit_detail, name="golden_audit"),
    path("audits/<int:audit_id>/cancel", views.audit_cancel, name="golden_audit_cancel"),
    path("audits/<int:audit_id>/results/<int:result_id>", views.result_mark, name="result_mark"),
    path("proposals/<int:decision_id>/audit", views.proposal_audit, name="proposal_audit"),
]
in_workspace = [
    path("settings/profiles/<int:profile_id>/", include(below_a_profile)),
    path("runs/<int:run_id>/case", views.case_from_run, name="case_from_run"),
]
