"""What sites, analysts and the coordinator send each other."""
