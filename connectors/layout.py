"""How a source's messages and files are laid out."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, field_validator, model_validator

from plantwatch.connectors.parsing.names import as_text, compile_pattern, suggest


def _texts(value: object) -> object:
    items = value if isinstance(value, list | tuple) else [value]
    return [as_text(item) if isinstance(item, int | float) else item for item in items]


Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]  # one, or a list
Bound = Annotated[float, Field(allow_inf_nan=True)]
DateOrder = Literal["dmy", "mdy", "ymd"]


class Layout(BaseModel):
    """The settings that turn bytes into records. docs/formats.md describes each."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    format: str = "json"
    timezone: str = "UTC"
    date_order: DateOrder | None = None
    changes: bool | None = None

    # The fields that hold each part of a record.
    time: Annotated[Texts, Field(max_length=2)] = ()
    tag: Texts = ()
    value: str | None = None
    asset: str | None = None
    known_at: str | None = None
    end: str | None = None
    id: str | None = None
    quality: str | None = None
    qualifier: str | None = None
    records: str | None = None

    # Which readings are kept, and under what names.
    where: dict[str, Texts] = {}
    pattern: str | None = None
    tags: Texts = ()
    exclude: Texts = ()
    rename: dict[str, Annotated[str, Field(min_length=1)]] = {}
    ranges: dict[str, tuple[Bound, Bound]] = {}
    good: Texts = ()
    uncertain: Literal["drop", "use"] = "drop"

    # Files.
    delimiter: Annotated[str, Field(pattern=r'^[^"\r\n]$')] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None

    # Avro.
    schema_registry: str | None = None
    registry_username: str | None = None
    registry_password: SecretStr | None = None
    registry_cafile: Path | None = None

    max_message_bytes: Annotated[int, Field(ge=1)] = 4 * 1024 * 1024
    max_tags: Annotated[int, Field(ge=1)] = 20_000

    @property
    def has_assets(self) -> bool:
        return self.asset is not None or "{asset}" in (self.pattern or "")

    @property
    def has_tables(self) -> bool:
        """Whether the source also reads a table, so that `time`, `tag` and `value` may be meant for that alone."""
        return False

    @property
    def says_when_known(self) -> bool:
        """Whether the settings say when a label becomes known, so that the format's own word is not needed."""
        return self.known_at is not None

    @field_validator("format")
    @classmethod
    def _known_format(cls, name: str) -> str:
        from plantwatch.connectors.formats import FORMATS  # which imports this module

        names = FORMATS
        if name not in names:
            raise ValueError(
                f"{name!r} is not one of {', '.join(names)}. This is the topic's format; a file goes by its suffix."
                + suggest(name, names)
            )
        return name

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            hint = suggest(name, available_timezones())
            raise ValueError(f'{name!r} is not a time zone such as "Europe/Berlin".{hint}') from None
        return name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f'{name!r} is not an encoding such as "cp1252"') from None
        return name

    @field_validator("pattern")
    @classmethod
    def _sound_pattern(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            compile_pattern(pattern)
        return pattern

    @field_validator("ranges")
    @classmethod
    def _rising_ranges(cls, ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        for tag, (low, high) in ranges.items():
            if not low <= high:
                raise ValueError(f"the range of {tag!r} must be [lowest, highest]")
        return ranges

    @field_validator("schema_registry")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError('must be a URL such as "http://registry:8081"')
            if "@" in parts.netloc:
                raise ValueError("must hold no password; use registry_username and registry_password")
        return url

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.format == "avro" and self.schema_registry is None:
            raise ValueError('format "avro" needs schema_registry, the URL of the registry')
        if self.asset is not None and "{asset}" in (self.pattern or ""):
            raise ValueError("the asset comes from `asset` or from {asset} in `pattern`, not from both")
        return self
