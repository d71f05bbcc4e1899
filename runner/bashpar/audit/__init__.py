"""Bundles, and checking them with no server or database."""
