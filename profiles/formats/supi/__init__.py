"""supi Profile Directories: profile.json, and perhaps SYSTEM.md."""
