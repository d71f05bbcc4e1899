"""The built-in world: a small seeded game.

A season pins this package and runs it in a sandbox, so it imports only the standard library and
the kit.
"""
