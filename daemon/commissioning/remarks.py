"""Guess which columns say something of the values beside them: a quality, a lab's qualifier, a sign or a unit."""

import re
from collections import Counter
from typing import Literal, TypeAlias

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.parsing.names import listed, squash
from plantwatch.connectors.parsing.quality import Quality, QualityReader, is_letter_code, qualifier_meaning
from plantwatch.connectors.parsing.roles import QUALIFIERS, UNITS
from plantwatch.connectors.parsing.units import unit_of
from plantwatch.connectors.records import Rejected
from plantwatch.daemon.commissioning.guess import Guess
from plantwatch.daemon.commissioning.samples import SampledColumn

RemarkKind: TypeAlias = Literal["quality", "qualifier", "sign", "unit"]

_MOST_CODES = 12
_QUALITY_WORD = re.compile(
    r"(?<![a-z])(quality|qualität|qc|qf|q|valid\w*|gültig\w*|statuscode|opcquality)(?![a-z])", re.I
)
_STATUS_WORD = re.compile(r"(?<![a-z])(status|sts|stat|flags?|state|indicator)(?![a-z])|(?-i:[a-z](Status|Flag))", re.I)
_LAB_LETTERS = {"U", "UJ", "J", "R", "B", "E", "D", "N", "H", "="}
_GOOD_LETTERS = ("", "G", "A", "V", "W", "N")  # none, good, actual, valid, "wahr" and normal


def remark_kind(column: SampledColumn, in_long_table: bool) -> RemarkKind | None:
    """In a wide table, a status may well be a signal of its own, such as a pump's 0 and 1."""
    cells, name = column.filled, column.name
    if squash(name) in UNITS and column.kind == "text" and any(map(unit_of, cells)):
        return "unit"
    if column.kind == "text" and any(len(cell) > 1 for cell in cells) and all(map(unit_of, cells)):
        return "unit"
    if len(cells) > _MOST_CODES or re.search("dst", name, re.IGNORECASE):
        return None
    if cells and cells <= {"+", "-", "\N{MINUS SIGN}"} and ("+" in cells or squash(name) in ("sign", "vorzeichen")):
        return "sign"
    if _are_qualifiers(column):
        return "qualifier"
    is_quality, is_status = _QUALITY_WORD.search(name), _STATUS_WORD.search(name)
    if not cells:
        return "quality" if is_quality or is_status else None
    if column.kind == "text":
        is_mostly_blank = 2 * column.counts[""] > len(column.texts)
        is_lettered = all(len(cell) <= 2 for cell in cells) and (
            is_quality or (is_status and (in_long_table or is_mostly_blank or cells & set(_GOOD_LETTERS)))
        )
        worded = [_standard(cell) for cell in cells]
        is_worded = all(worded) and (
            is_quality or is_status or (Quality.GOOD in worded and not cells & {"true", "True", "TRUE"})
        )
        return "quality" if is_lettered or is_worded or (is_quality and (in_long_table or any(worded))) else None
    if not all(re.fullmatch(r"-?\d+|0x[\da-f]+|true|false", cell, re.IGNORECASE) for cell in cells):
        return None
    is_named = (is_quality and (in_long_table or len(cells) <= 4)) or (
        is_status and squash(name) != "state" and (in_long_table or "192" in cells)
    )
    return "quality" if is_named and (squash(name) != "q" or in_long_table) else None


def _standard(code: str) -> Quality | None:
    try:
        return QualityReader((), {}).read(code, False)
    except Rejected:
        return None


def _are_qualifiers(column: SampledColumn) -> bool:
    cells, name = column.filled, squash(column.name)
    if name in QUALIFIERS[:1] or name.endswith("qualifier") or (name.startswith("detect") and column.kind == "text"):
        return True
    meanings = {cell: qualifier_meaning(cell, "") for cell in cells if not re.search(r"\d", cell)}
    if len(meanings) < len(cells) or not all(
        meaning != "" or cell in (*_LAB_LETTERS, "-") for cell, meaning in meanings.items()
    ):
        return False
    # U and E alone are as likely to be a logger's "uninitialised" and "error".
    has_bound = any(meaning and cell not in ("U", "u") for cell, meaning in meanings.items())
    return (
        has_bound
        or ("U" in cells and not cells & {"E", "D", "B"} - {"B"} and not name.startswith(("status", "sts")))
        or {"U", "J"} <= cells
    )


def guess_good_codes(made: Guess, columns: list[SampledColumn]) -> None:
    """Codes of no standard: the one that is good by custom or, failing that, by far the commonest."""
    counts = sum((column.counts for column in columns), Counter[str]())
    unknown = [code for code in counts if code and _standard(code) is None]
    has_letters = any(map(is_letter_code, unknown))
    has_numbers = any(code.lstrip("-").isdecimal() for code in unknown)
    is_opc_ua = unknown == ["0"] and (made.candidate.path is not None or len(counts.keys() - {""}) > 1)
    if "good" in made.settings or "192" in counts or is_opc_ua or not (has_letters or has_numbers):
        return
    name, (commonest, count) = columns[0].name, counts.most_common(1)[0]
    customary = [code for code in _GOOD_LETTERS if code in counts and (has_letters or not code)]
    customary += [code for code in counts if code and _standard(code) is Quality.GOOD]
    if not customary and "1" in counts and re.search("valid|gültig", name, re.IGNORECASE):
        customary = ["1"]
    if not customary and 3 * count < 2 * counts.total():
        raise UserError(
            f"{made.candidate}: the column {name!r} has the codes {listed(counts)}; "
            f"say which mark a usable reading, as in --set 'good=[\"{commonest}\"]'"
        )
    good = customary or [commonest]
    made.propose(
        "readings with any other code are not used", good=[int(code) if code.isdecimal() else code for code in good]
    )
    if others := sorted(counts.keys() - {*good, ""}):
        made.doubts.append(f"readings whose {name!r} is {listed(others)} are taken to be bad; see `good`")
