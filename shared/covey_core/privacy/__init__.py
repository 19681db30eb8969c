"""What protects a site's answers: the budget's accounting, noise, keys, masks and the timing of replies."""
