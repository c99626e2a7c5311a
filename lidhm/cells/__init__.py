"""Finding cells in a reconstructed field, and measuring them."""
