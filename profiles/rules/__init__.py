"""Stored rules: saving them, trying a call against them, and replaying one over the audit log."""
