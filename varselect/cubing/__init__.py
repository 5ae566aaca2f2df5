"""Split a formula into cubes of even predicted cost."""
