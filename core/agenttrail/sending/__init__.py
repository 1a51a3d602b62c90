"""What every sender shares: where the collector is, the token to give it, and when to try again."""
