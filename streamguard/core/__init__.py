"""The words, records and interfaces that all stages share."""
