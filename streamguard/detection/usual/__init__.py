"""What is usual for a series at each time. Unlike the forecast, it does not follow a fault."""
