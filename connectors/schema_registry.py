"""A schema registry with Confluent's API."""

import ssl
from typing import Any
from urllib.parse import quote

import httpx

from plantwatch.connectors.layout import Layout
from plantwatch.connectors.records import Rejected, Unavailable

_TIMEOUT = 5.0  # seconds
_MOST_REFERENCES = 100


class SchemaRegistry:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._url = (layout.schema_registry or "").rstrip("/")

    def probe(self) -> None:
        """Raise `Unavailable` unless the registry answers and accepts the credentials."""
        try:
            self._get("schemas/types")
        except Rejected:
            return  # an older registry, which has answered all the same

    def schemas(self, path: str) -> list[str]:
        """The Avro schema at a path such as "ids/42", last, after the schemas that it refers to."""
        return self._with_references(self._get(f"schemas/{path}"), set())

    def _with_references(self, answer: dict[str, Any], seen: set[str]) -> list[str]:
        if answer.get("schemaType", "AVRO") != "AVRO":
            raise Rejected("unknown_schema", f"the message's schema is {answer['schemaType']!s:.20}, not Avro")
        texts = []
        for reference in answer.get("references") or ():
            path = f"subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
            if path not in seen and len(seen) < _MOST_REFERENCES:
                seen.add(path)
                texts += self._with_references(self._get(path), seen)
        return [*texts, answer["schema"]]

    def _get(self, path: str) -> Any:
        layout = self._layout
        password = layout.registry_password.get_secret_value() if layout.registry_password else ""
        auth = (layout.registry_username, password) if layout.registry_username else None
        try:
            verify = ssl.create_default_context(cafile=layout.registry_cafile)
            response = httpx.get(f"{self._url}/{path}", auth=auth, verify=verify, timeout=_TIMEOUT)
            if response.status_code == 404:
                raise Rejected("unknown_schema", f"the schema registry has no {path}")
            if response.status_code != 200:
                raise Unavailable(f"the schema registry at {self._url} answered {response.status_code}")
            return response.json()
        except (httpx.HTTPError, OSError, ValueError) as error:
            raise Unavailable(f"the schema registry at {self._url} cannot be read: {error}") from None
