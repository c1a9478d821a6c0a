"""Tables and files made from a fitted model. Nothing here loads JAX until a model is read back."""
