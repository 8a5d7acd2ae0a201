from governor.support.admins.base import ReadOnlyAdmin


class RunAdmin(ReadOnlyAdmin):
    list_display = ["id", "workspace", "profile", "person", "status", "created_at"]
    list_filter = ["status", "source"]
    list_select_related = ["workspace", "profile", "person"]
    search_fields = ["=id", "workspace__slug", "person__email"]
    # Listed, not excluded: what a run was asked and said is for its person and its own admins.
    fields = [
        "workspace", "project", "profile", "profile_version", "person", "parent", "source",
        "status", "failure", "created_at", "ended_at", "input_tokens", "output_tokens", "cost_usd",
    ]  # fmt: skip
