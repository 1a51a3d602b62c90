"""Processes that read history for a shipper, so that parsing runs beside storing."""
