"""What a page, the collector and a bridge share so that a paired device can answer a run."""
