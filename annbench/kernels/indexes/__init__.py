"""The structures, each with its build and its search."""
