"""Putting each call to a CLI's own tools before the rules.

The CLI starts `program` for every call. That only passes the payload to a resident `helper`, whose
`session` reads it in the CLI's `dialect`, works out what it would do on this `machine`, and asks
the `gateway`.
"""
