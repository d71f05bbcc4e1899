"""Finds text in runs. The index only says where not to look, so results never wait for it."""
