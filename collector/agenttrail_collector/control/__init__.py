"""Pass what runs offer to pages, and what devices sign to runs. Nothing is stored, and nothing is queued."""
