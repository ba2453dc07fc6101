"""Points, given distances, and the table of metrics."""
