"""Bearer tokens by the OAuth client-credentials grant (RFC 6749, section 4.4)."""

import time

import httpx

from plantwatch.connectors.kafka.settings import Connection
from plantwatch.connectors.kafka.trouble import KafkaTrouble


def fetch_token(connection: Connection) -> tuple[str, float]:
    """A token, and when it expires in seconds since 1970."""
    assert connection.token_url and connection.username and connection.password
    form = {"grant_type": "client_credentials"} | ({"scope": connection.scope} if connection.scope else {})
    credentials = connection.username, connection.password.get_secret_value()
    try:
        response = httpx.post(connection.token_url, data=form, auth=credentials, timeout=10)
        if not response.is_success:
            raise KafkaTrouble(f"kafka.token_url answered with status {response.status_code}")
        body = response.json()
        return body["access_token"], time.time() + float(body.get("expires_in", 300))
    except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
        # Only the type: the text could quote the address or the answer, and either may hold a secret.
        raise KafkaTrouble(f"kafka.token_url gave no token ({type(error).__name__})") from None
