"""Compiling the cells of a running notebook, which are given on standard input."""
