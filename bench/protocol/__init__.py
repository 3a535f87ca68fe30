"""Metrics, tuning, selection and calibration: the only code that reads test labels."""
