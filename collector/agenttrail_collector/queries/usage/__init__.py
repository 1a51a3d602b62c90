"""What was spent, read from the totals and summed by period and by label."""
