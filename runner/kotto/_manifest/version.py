"""The release, and the manifest format that it writes."""

# A manifest from another release is rebuilt, so raise this whenever the compiler's output changes.
__version__ = "0.3.0"

FORMAT = 1
