"""The steps that all indexes share."""
