"""What every section shares: settings, data, timing, checks and the results."""
