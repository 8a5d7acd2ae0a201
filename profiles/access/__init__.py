"""Noticing that a change gives runs more access, and asking first."""
