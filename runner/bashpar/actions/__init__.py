"""What a user with a token can do. Each action authorises, logs and acts, whoever calls it."""
