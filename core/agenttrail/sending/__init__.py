"""What every sender shares: its destination and token, the HTTP client, what a reply means, and the backoff."""
