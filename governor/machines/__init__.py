"""The computers that `agentsettings connect` has connected, and their sessions."""
