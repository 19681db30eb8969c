"""What every layer uses: errors, limits, array types, and the class of everything that is read or sent."""
