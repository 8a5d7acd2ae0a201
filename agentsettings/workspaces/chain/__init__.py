"""The chain of signed seals that shows whether the audit log is as it was written."""
