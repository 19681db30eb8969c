"""Reading a site's table for a study."""
