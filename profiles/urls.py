from django.urls import URLPattern, URLResolver, include, path

from profiles.views import (
    access,
    actions,
    board,
    catalog,
    editor,
    exporting,
    impact,
    importing,
    options,
    presets,
    preview,
    server_gains,
    versions,
)

site_wide = [path("settings/profiles/<int:profile_id>", editor.shortcut, name="profile_shortcut")]

below_a_profile = [
    path("prompt", editor.prompt_view, name="profile_prompt"),
    path("raw", editor.raw_view, name="profile_raw"),
    path("access", access.access_view, name="profile_access"),
    path("impact", impact.impact, name="profile_impact"),
    path("versions", versions.version_list, name="profile_versions"),
    path("versions/<int:number>", versions.snapshot, name="profile_snapshot"),
    path("versions/<int:number>/restore", editor.restore, name="profile_restore"),
    path("avatar.png", editor.avatar, name="profile_avatar"),
    path("preview", preview.preview, name="profile_preview"),
    path("duplicate", actions.duplicate, name="profile_duplicate"),
    path("customise", actions.customise, name="profile_customise"),
    path("accept-auto", actions.accept_auto, name="profile_accept_auto"),
    path("promote", actions.promote, name="profile_promote"),
    path("delete", actions.delete, name="profile_delete"),
]

in_workspace: list[URLPattern | URLResolver] = [
    path("settings/agents/profiles", board.board, name="profiles"),
    path("settings/agents/profiles/preview", preview.preview, name="new_profile_preview"),
    path("settings/agents/profiles/options", options.matches, name="profile_options"),
    path("settings/agents/import", importing.upload, name="import"),
    path("settings/agents/import/progress", importing.progress, name="import_progress"),
    path("settings/agents/export", exporting.dialog, name="export"),
    path("settings/agents/mcps/<slug:name>/gains", server_gains.gains, name="mcp_gains"),
    path("settings/agents/prompts", presets.preset_list, name="prompt_presets"),
    path("settings/agents/prompts/new", presets.preset_new, name="prompt_preset_new"),
    path("settings/agents/prompts/<int:preset_id>", presets.preset_edit, name="prompt_preset_edit"),
    path(
        "settings/agents/prompts/<int:preset_id>/delete",
        presets.delete,
        name="prompt_preset_delete",
    ),
    path("settings/agents/models", catalog.model_list, name="models"),
    path("settings/agents/models/new", catalog.model_new, name="model_new"),
    path("settings/agents/models/<agent>/<path:model_id>", catalog.model_edit, name="model_edit"),
    path("settings/profiles/<int:profile_id>", editor.form_view, name="profile_editor"),
    path("settings/profiles/<int:profile_id>/", include(below_a_profile)),
]
