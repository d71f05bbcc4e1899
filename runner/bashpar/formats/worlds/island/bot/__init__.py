"""A reference player for the built-in world. It uses the standard library alone.

Copy this folder into a run's container and start it with `python3 -m bot`. It knows only what the
tools tell it, takes few risks, and leaves plenty of time for a better player to save.
"""
