"""What is done with a finished tree."""
