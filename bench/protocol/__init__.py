"""Tuning, choice, predictions, metrics and probes: the only code that reads test labels."""
