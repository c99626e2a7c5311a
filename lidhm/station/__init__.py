"""The instrument's workflow: capture, store, analyse, review and export."""
