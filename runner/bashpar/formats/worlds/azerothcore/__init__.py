"""Playing on a real AzerothCore server."""
