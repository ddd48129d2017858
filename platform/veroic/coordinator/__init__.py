"""What all replicas share: ledgers, tenants, overrides and status; and a replica's client of it."""
