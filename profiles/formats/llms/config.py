"""What config.json may hold, and how its tools correspond to ours."""

from profiles.schemas import Schema

NAME = "llms"
FLAG = {"type": "boolean"}
TEXT = {"type": ["string", "null"]}
NAMES = {"type": ["array", "null"], "items": {"type": "string"}}
CONDITION = {
    "type": ["object", "null"],
    "properties": {"type": TEXT, "glob": TEXT, "file": TEXT, "exists": FLAG},
}
ACTION = {
    "type": "object",
    "properties": dict.fromkeys(["label", "prompt", "message", "profile"], TEXT)
    | {"condition": CONDITION},
}
SCHEMA: Schema = {
    "type": "object",
    "properties": {
        **dict.fromkeys(["name", "model", "theme"], TEXT),
        **dict.fromkeys(["enabled", "injectPrompt"], FLAG),
        **dict.fromkeys(["onlyTools", "onlySkills"], NAMES),
        "actions": {
            "type": ["object", "array", "null"],
            "additionalProperties": ACTION,
            "items": ACTION | {"required": ["label"]},
        },
    },
}

# A native tool is given only for one of these, which can already do what it does.
SUFFICIENT = {
    "read": ["read_text_file", "read_multiple_files"],
    "edit": ["write_file", "edit_file"],
    "shell": ["run_bash"],
}
COVERED = {
    "read": [
        *SUFFICIENT["read"],
        *["read_media_file", "list_directory", "list_directory_with_sizes", "directory_tree"],
        *["search_files", "get_file_info", "list_allowed_directories"],
    ],
    "edit": [*SUFFICIENT["edit"], "create_directory"],
    "shell": SUFFICIENT["shell"],
}
SKILL_TOOL = "skill"
UNUSED_PROMPT = "UNUSED_SYSTEM"
"""The fragment that holds a prompt which `injectPrompt: false` switches off."""
