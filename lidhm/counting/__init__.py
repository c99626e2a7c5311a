"""The count model: from measured cells to the share of each kind."""
