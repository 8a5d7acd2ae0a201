"""Governing the clients that people start by themselves, on a connected machine.

`setup` puts a hook and the gateway into the settings of each of the `clients`. The hook asks the
resident `helper`, which judges on the machine and checks in with the server. The `bridge` carries
a client's MCP messages to the gateway, as the session that sent them.
"""
