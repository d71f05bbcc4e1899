"""Signed records, audit reports and rulings."""
