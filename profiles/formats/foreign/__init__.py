"""What the formats of other systems have in common."""
