"""Reading and writing images, settings and tables, as people really save them."""
