"""Adapters for databases. Each imports its client only when it builds an index."""
