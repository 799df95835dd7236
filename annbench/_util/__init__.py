"""Plumbing that knows nothing of neighbours."""
