"""Run the named benchmarks, or all: each is a module or package here with `run() -> bool`."""

import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

found = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name != "__main__"]
known = [name for name in found if hasattr(import_module(f"benchmarks.{name}"), "run")]
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No benchmark is called {', '.join(sorted(unknown))}. There are: {', '.join(known)}.")
missed = [name for name in sys.argv[1:] or known if not import_module(f"benchmarks.{name}").run()]
sys.exit(f"Targets were missed in: {', '.join(missed)}." if missed else 0)
