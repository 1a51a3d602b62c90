"""What was spent: totals that hold no text, and outlast their sessions."""
