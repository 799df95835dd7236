"""`run`, `tune`, `build` and `load`. The command line is a thin layer over these."""
