"""Datasets: their formats, splits, download, import and feature extraction."""
