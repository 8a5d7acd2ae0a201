"""SCIM 2.0: an identity provider keeps a workspace's people and teams."""
