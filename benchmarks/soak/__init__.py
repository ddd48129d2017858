"""A long run of mixed traffic, hang-ups and kills."""
