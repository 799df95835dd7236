"""`python -m annbench`."""

from annbench.cli import main

if __name__ == "__main__":
    main()
