"""Whether a reading deserves a person, and for how long its incident lasts."""
