"""The site: pages rendered on the server."""
