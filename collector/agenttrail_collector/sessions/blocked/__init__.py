"""What holds a session up: a question to a person, or a model that cannot be reached."""
