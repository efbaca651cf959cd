"""One module a command. Their functions are the Python API, and the command line calls them."""
