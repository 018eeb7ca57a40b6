"""Where things go in each drawing. The templates write the SVG."""
