"""What a project or a person changes about a profile, and which profile a person uses."""
