"""What a session changed: the files that it wrote, its commits and pull requests, and its latest run of tests."""
