BODY = "Read the change, and say what could break.\n" * 100
KEYS = "description: Reviews\ntools: Read, Bash\nmodel: sonnet"


def subagents(prefix, count):
    """The text of that many Claude Code subagent files, by file name."""
    names = (f"{prefix}-{number}" for number in range(count))
    return {f"{name}.md": f"---\nname: {name}\n{KEYS}\n---\n{BODY}" for name in names}
