"""What the server and the commands agree on about a folder that `export` wrote."""

from agentsettings.common.skill_files import MAX_WORKSPACE_BYTES, MAX_WORKSPACE_FILES, MB

LOCK_FILE = "agentsettings.lock"
# What plan and apply take. A workspace that is full of skills can still apply its own export.
MAX_BYTES, MAX_FILES = MAX_WORKSPACE_BYTES + 32 * MB, MAX_WORKSPACE_FILES + 20_000
IN_PARTS = "Apply some of its folders at a time, without --prune."
