"""From measured cells to a status and a parasitemia."""
