"""What to call it: events, their kinds and their records."""
