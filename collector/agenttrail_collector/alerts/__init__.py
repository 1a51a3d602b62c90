"""Work out which sessions need a person, and tell that person."""
