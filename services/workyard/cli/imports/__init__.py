"""Adding the rows of a file to a queue."""
