"""The agents of Claude Code, Codex, Copilot, Cursor, Gemini, OpenCode and Qwen Code, as profiles.

`files.py` finds each agent and tells its `Dialect`, which has a small module in `dialects/`.
`profile.py` then reads the keys. Those about tools narrow a `Reach`, and a key that takes
something away holds in every dialect, so a wrong guess at the dialect frees nothing.
`writer.py` is the way back, in the dialect of Claude Code.
"""
