"""Arrays, resources and instruction sets."""
