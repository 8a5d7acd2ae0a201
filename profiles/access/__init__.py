"""A stored profile resolved for the policy, and what changing it would allow or block."""
