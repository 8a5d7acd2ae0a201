"""Searching, exporting and pruning the audit log. `workspaces.audit` writes it."""
