"""llms.py profile folders: config.json beside SYSTEM.md or SYSTEM.template."""
