"""Tools that are declared for other frameworks, read as each framework would publish them."""
