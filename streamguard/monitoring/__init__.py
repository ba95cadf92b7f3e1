"""What people and their tools see of a run: metrics, the live page, notifications and reports."""
