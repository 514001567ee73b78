"""A report, and its forms for a terminal, a browser and a paper."""
