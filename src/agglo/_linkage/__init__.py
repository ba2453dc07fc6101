"""From the input to a tree: profile it, plan, and run the plan."""
