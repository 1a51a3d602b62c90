"""What keeps open pages current: the two WebSockets, and the answers that several pages share."""
