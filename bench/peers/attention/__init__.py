"""What the attention and serving rows share: their inputs, and each library's ways to attend."""
