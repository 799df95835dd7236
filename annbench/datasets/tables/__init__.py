"""Named columns, and which of them are the vectors and the labels."""
