"""The Zarr format: its layout, its ledger and the lease of its one writer. See docs/reference/store.md."""
