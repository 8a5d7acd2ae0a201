from django.urls import URLPattern, URLResolver, include, path

from profiles import api
from profiles.overlays import api as overlays_api
from profiles.overlays import views as overlays
from profiles.personal import api as personal_api
from profiles.personal import views as personal
from profiles.views import board, editor, files, inspecting, library, previews, rules

below_a_profile = [
    path("prompt", editor.prompt_view, name="profile_prompt"),
    path("raw", editor.raw_view, name="profile_raw"),
    path("json", editor.json_view, name="profile_json"),
    path("access", inspecting.access_view, name="profile_access"),
    path("impact", previews.impact, name="profile_impact"),
    path("versions", inspecting.version_list, name="profile_versions"),
    path("versions/<int:number>", inspecting.snapshot, name="profile_snapshot"),
    path("versions/<int:number>/restore", editor.restore, name="profile_restore"),
    path("avatar.png", editor.avatar, name="profile_avatar"),
    path("preview", previews.preview, name="profile_preview"),
    path("duplicate", board.duplicate, name="profile_duplicate"),
    path("customise", board.customise, name="profile_customise"),
    path("accept-auto", board.accept_auto, name="profile_accept_auto"),
    path("promote", board.promote, name="profile_promote"),
    path("delete", board.delete, name="profile_delete"),
    path("overlays", overlays.overlays, name="profile_overlays"),
    path("overlays/personal", overlays.personal_edit, name="personal_overlay"),
    path("overlays/projects/<slug:name>", overlays.project_edit, name="project_overlay"),
    path("activate", overlays.activate, name="profile_activate"),
    path("mine/new", personal.new, name="personal_profile_new"),
]

below_a_personal_profile = [
    path("delete", personal.delete, name="personal_profile_delete"),
    path("activate", personal.activate, name="personal_profile_activate"),
    path("avatar.png", personal.avatar, name="personal_profile_avatar"),
]

site_wide = [
    path("settings/profiles/<int:profile_id>", editor.shortcut, name="profile_shortcut"),
]

in_workspace: list[URLPattern | URLResolver] = [
    path("settings/agents/profiles", board.board, name="profiles"),
    path("settings/agents/profiles/preview", previews.preview, name="new_profile_preview"),
    path("settings/agents/profiles/options", previews.picker_matches, name="profile_options"),
    path("settings/agents/import", files.upload, name="import"),
    path("settings/agents/import/progress", files.progress, name="import_progress"),
    path("settings/agents/export", files.dialog, name="export"),
    path("settings/agents/mcps/<slug:name>/gains", previews.server_gains, name="mcp_gains"),
    path("settings/agents/rules", rules.tab, name="rules"),
    path("settings/agents/rules/new", rules.new, name="rule_new"),
    path("settings/agents/rules/preview", rules.preview, name="rule_preview"),
    path("settings/agents/rules/watched", rules.watched, name="rules_watched"),
    path("settings/agents/rules/<slug:name>/edit", rules.edit, name="rule"),
    path("settings/agents/rules/<slug:name>/delete", rules.delete, name="rule_delete"),
    path("settings/agents/prompts", library.preset_list, name="prompt_presets"),
    path("settings/agents/prompts/new", library.preset_new, name="prompt_preset_new"),
    path("settings/agents/prompts/<int:preset_id>", library.preset_edit, name="prompt_preset_edit"),
    path(
        "settings/agents/prompts/<int:preset_id>/delete",
        library.preset_remove,
        name="prompt_preset_delete",
    ),
    path("settings/agents/models", library.model_list, name="models"),
    path("settings/agents/models/new", library.model_new, name="model_new"),
    path("settings/agents/models/<agent>/<path:model_id>", library.model_edit, name="model_edit"),
    path("settings/profiles/<int:profile_id>", editor.form_view, name="profile_editor"),
    path("settings/profiles/<int:profile_id>/", include(below_a_profile)),
    path("settings/agents/profiles/deactivate", overlays.deactivate, name="profile_deactivate"),
    path("settings/agents/profiles/mine/<int:personal_id>", personal.edit, name="personal_profile"),
    path("settings/agents/profiles/mine/<int:personal_id>/", include(below_a_personal_profile)),
]

routers = [api.router, overlays_api.router, personal_api.router]
