"""Next-place prediction with a geography-aware language model."""
