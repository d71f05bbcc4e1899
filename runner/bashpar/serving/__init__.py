"""What every HTTP server of the manager shares: bounded requests, and shares of memory."""
