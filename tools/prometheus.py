"""A real Prometheus on loopback."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import msgspec

from tools.broker import free_port


@contextmanager
def scraping(target: str, folder: Path) -> Iterator[Callable[[str], list[float]]]:
    """Yields a function that gives a query's values now: none while Prometheus is starting."""
    address = f"127.0.0.1:{free_port()}"

    def query(expression: str) -> list[float]:
        try:
            answer = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False)
        except httpx.TransportError:
            return []
        return [float(series["value"][1]) for series in answer.json()["data"]["result"]] if answer.is_success else []

    job = {"job_name": "plantwatch", "scrape_interval": "2s", "static_configs": [{"targets": [target]}]}
    (folder / "prometheus.yml").write_bytes(msgspec.json.encode({"scrape_configs": [job]}))
    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
    with subprocess.Popen(
        ["prometheus", *options, f"--web.listen-address={address}"], stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield query
        finally:
            process.kill()
