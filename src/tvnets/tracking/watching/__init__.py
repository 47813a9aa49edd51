"""A score for every row of a stream, and the alarms that single rows can raise."""
