"""What the instrument remembers: frames as files, and an SQLite index of samples, results and reviews."""
