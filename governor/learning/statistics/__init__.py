"""The governor's arithmetic. Nothing here does I/O."""
