"""Who changed which file: by session, by file, and where two sessions meet."""
