"""One module for each page, with the forms that it posts."""
