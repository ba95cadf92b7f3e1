"""What comes next: the forecast of each reading, and its band."""
