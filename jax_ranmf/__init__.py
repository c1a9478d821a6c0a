"""Cluster directed networks with robust asymmetric non-negative matrix factorisation.

Names load on first use, so that importing the package, or asking the command for help, loads no JAX.
`__init__.pyi` lists them, for the loader and for type checkers alike.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
