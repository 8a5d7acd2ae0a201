"""Handing the audit log over: its stream to a SIEM, and the routes of that and of its chain."""
