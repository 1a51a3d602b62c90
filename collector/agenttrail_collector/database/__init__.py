"""The store's SQLite file: its format, its connections, its search index and its feed of changes."""
