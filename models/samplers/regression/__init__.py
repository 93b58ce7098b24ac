"""Samplers for a numeric target. Each module is one sampler, named after it, with a function `enlarge`."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Protocol, TypeAlias

import numpy as np

from plantwatch.models.arrays import Floats

Teach: TypeAlias = Callable[[Floats], Floats]


class Sampler(Protocol):
    def __call__(
        self, x: Floats, y: Floats, count: int, rng: np.random.Generator, teach: Teach, near: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """`count` virtual rows and their targets, without the real ones.

        `teach` gives a target to any row, for samplers that make only inputs. `near` holds rows like those that are
        to be estimated, where some are known.
        """


def sampler_names() -> tuple[str, ...]:
    return tuple(module.name for module in pkgutil.iter_modules(__path__))


def sampler(name: str) -> Sampler:
    return import_module(f"{__name__}.{name}").enlarge
