"""Stored runs, the CSVs made from them, and their statistics. Imports no PyTorch."""
