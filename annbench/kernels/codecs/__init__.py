"""Quantizers: how vectors become compact codes, and how those are scored."""
