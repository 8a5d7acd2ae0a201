"""The bridge: the MCP server that a connected client starts, which passes messages to the gateway.

Every session waits for it to start, so it uses threads and `http.client`. The MCP SDK is loaded
only at the first call to a server beside the agent.
"""
