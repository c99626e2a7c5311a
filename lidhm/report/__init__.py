"""Text, tables, pages and pictures of a result. Nothing here decides anything."""
