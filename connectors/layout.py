"""How a source's messages and files are laid out."""

from pydantic import BaseModel, ConfigDict


class Layout(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    format: str = "json"
    timezone: str = "UTC"
    time: str | None = None
    tag: str | None = None
    value: str | None = None
    asset: str | None = None
    known_at: str | None = None
    where: dict[str, str] = {}
    pattern: str | None = None
