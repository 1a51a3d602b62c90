"""One session as a file to hand to someone else, in Markdown or as HTML that needs nothing else."""
