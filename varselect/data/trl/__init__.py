"""Datasets in TRL's columns: reading other people's, and writing ours that way."""
