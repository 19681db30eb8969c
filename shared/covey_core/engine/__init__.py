"""A site's rows on the CPU or a GPU: their exact answers to queries, and their labels."""
