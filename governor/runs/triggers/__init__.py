"""What schedules and automations share: a saved prompt that starts runs for its author."""
