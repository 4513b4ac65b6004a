"""Linear attention for attnkit and its peers."""
