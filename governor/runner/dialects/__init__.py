"""What each agent CLI says: the payloads of its hook, and the replies in its transcripts.

The launcher's adapters and the resident helper share these, so they import little.
"""
