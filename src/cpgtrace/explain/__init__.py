"""What each CpG adds to a predicted age, in years."""
