"""Play a spool through a terminal emulator, and give out its lines, frames and questions, masked."""
