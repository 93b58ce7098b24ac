"""Units of power and energy, so that a limit is compared with the load in one unit."""

import re
from typing import NamedTuple

_PREFIXES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}  # no m, which could be milli or a careless mega
_ELECTRIC = re.compile(r"([kKMG]?)((?i:var|va|w))([hH]?)")
_QUANTITY = re.compile(r"\s*([-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)\s*([^\d\s.,].*?)\s*")


class Quantity(NamedTuple):
    """A number with its unit."""

    number: float
    unit: str


def parse_quantity(text: object) -> Quantity:
    match = _QUANTITY.fullmatch(text) if isinstance(text, str) else None
    if not match:
        raise ValueError(f'{text!r} is not a number with its unit; write it like "500 kW"')
    return Quantity(float(match[1]), match[2])


def is_energy(unit: str) -> bool | None:
    """None for a unit that is not electric, such as t/h."""
    match = _ELECTRIC.fullmatch(unit)
    return bool(match[3]) if match else None


def per_hour(unit: str) -> str:
    """The unit of the rate at which an amount is used."""
    return unit[:-1] if is_energy(unit) else f"{unit}/h"


def kilos_in(unit: str) -> float:
    """How many kW, kVA or kvar one of an electric unit is; 1 for any other unit."""
    match = _ELECTRIC.fullmatch(unit)
    return _PREFIXES[match[1]] / 1e3 if match else 1.0


def in_unit(quantity: Quantity, unit: str) -> float:
    if quantity.unit == unit:
        return quantity.number
    given, wanted = _ELECTRIC.fullmatch(quantity.unit), _ELECTRIC.fullmatch(unit)
    if not given or not wanted or (given[2] + given[3]).lower() != (wanted[2] + wanted[3]).lower():
        raise ValueError(f"{quantity.number:g} {quantity.unit} cannot be compared with this meter's load; give {unit}")
    return quantity.number * _PREFIXES[given[1]] / _PREFIXES[wanted[1]]
