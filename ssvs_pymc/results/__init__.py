"""A `Result`, how one is made, and what is read off it."""
