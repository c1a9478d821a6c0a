"""Pictures of a fitted model. Each function returns a matplotlib figure, and none touches pyplot."""
