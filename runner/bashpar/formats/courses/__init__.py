"""Rooms: loading them from packs, laying them into sandboxes, and having them judged."""
