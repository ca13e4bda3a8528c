"""The built-in memories. Each is one file, with its equations, hook points and mechanisms."""

import pkgutil
from importlib import import_module

for _file in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_file.name}")
