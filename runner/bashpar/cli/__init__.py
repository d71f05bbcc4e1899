"""The `bashpar` command: parse, call, render."""
