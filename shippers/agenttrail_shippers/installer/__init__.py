"""Edit the harnesses' settings for `setup`, and check what an earlier `setup` left there."""
