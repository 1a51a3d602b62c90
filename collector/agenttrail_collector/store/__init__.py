"""Everything that writes to the store, including deletion at the end of retention."""
