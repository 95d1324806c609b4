"""Reading Python without running it: files, names, constants, comments and docstrings."""
