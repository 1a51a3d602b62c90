"""Turn what is new in the store into the requests that wait in a ledger."""
