"""Selectors: their protocol, loading one by name, and the classifier with its encodings."""
