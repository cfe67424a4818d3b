"""What the methods have in common, so that each of them holds only its design."""
