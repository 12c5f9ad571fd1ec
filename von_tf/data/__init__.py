"""Data sets: making them from files or from built-in objects, and reading them."""
