"""A profile that one person makes from a shared one. Nobody else sees it."""
