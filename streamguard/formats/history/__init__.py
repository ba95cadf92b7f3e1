"""What only a file allows: a look ahead to settle what its first rows leave open, reversal, and resuming."""
