"""Talking to the identity provider: at sign-in, and afterwards to confirm people again."""
