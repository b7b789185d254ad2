"""Everything that plans or runs a query, under guard and rolled back."""
