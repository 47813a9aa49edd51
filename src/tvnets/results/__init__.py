"""Networks, what follows from them, and their file format."""
