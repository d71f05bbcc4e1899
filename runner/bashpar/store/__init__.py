"""The database, the ledger in it, and blobs by hash."""
