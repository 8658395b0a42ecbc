"""The collector. Private: its routes and metrics are the interface, not these modules."""
