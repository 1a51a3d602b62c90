"""Which repository, branch and checkout a session works in."""
