"""What only a file allows: a survey before it is read, reversal if its newest row is first, and resuming."""
