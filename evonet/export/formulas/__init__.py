"""A model as named scalar formulas, printed as a SQL query or as a spreadsheet."""
