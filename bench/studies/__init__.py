"""Data about the papers: their published numbers, with sources."""
