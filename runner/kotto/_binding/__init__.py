"""Manifests joined to live objects: finding declarations, and carrying values in and out."""
