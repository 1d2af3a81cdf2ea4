"""The thermal chain: readings beside IEEE 738, the twin, ratings, circuits and pages."""
