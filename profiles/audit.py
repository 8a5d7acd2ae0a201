from agentsettings.workspaces.audit import Action


class ProfileAction(Action):
    CREATED = "profile.created", "created profile"
    UPDATED = "profile.updated", "updated profile"
    PROMOTED = "profile.promoted", "set the workspace default to"
    DELETED = "profile.deleted", "deleted profile"
    MODEL_ADDED = "model.added", "added model"
    MODEL_UPDATED = "model.updated", "updated model"
    PRESET_SAVED = "preset.saved", "saved prompt preset"
    PRESET_DELETED = "preset.deleted", "deleted prompt preset"
