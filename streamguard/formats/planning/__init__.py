"""What the fields of a record mean. Plain Python, which runs once for each header or shape of message."""
