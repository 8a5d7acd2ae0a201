"""The second lock: what rules deny, held by the operating system where a hook sees nothing."""
