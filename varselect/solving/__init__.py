"""Conquer a formula's cubes, and prove the answer."""
