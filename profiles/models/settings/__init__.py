"""The field table: each setting of a profile, with its default, range and help."""
