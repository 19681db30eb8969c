"""Moving studies from round to round."""
