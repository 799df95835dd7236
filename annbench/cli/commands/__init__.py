"""One module per command, named as the command, each with a function `command`."""
