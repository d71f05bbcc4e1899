"""Samples characters from a world's database."""
