"""One self-contained page that explains a fitted model, and its short form for notebooks."""
