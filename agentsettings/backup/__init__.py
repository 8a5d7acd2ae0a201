"""The whole deployment in one file, which restores into either database engine."""
