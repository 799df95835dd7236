"""Thin adapters for other libraries. Each imports its library only when it builds an index."""
