"""SQL as text: tokens, statements and the expressions that plans print. Needs no server."""
