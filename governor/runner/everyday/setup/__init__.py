"""`connect`, `disconnect` and `doctor`.

`connecting` decides which entries belong in which files. `entries` adds them to a text and takes
them out again, with the splices of `jsonc` and `toml`. `files` does that on disk, and keeps a
record of it.
"""
