"""A peer's side of the control channel, written from docs/peers.md alone."""
import hmac
import http.client
import secrets


def signature(secret: str, *lines: str) -> str:
    return hmac.new(secret.encode(), "\n".join(lines).encode(), "sha256").hexdigest()


def post(address: str, path: str, body: str, headers: dict[str, str]) -> tuple[http.client.HTTPResponse, str]:
    connection = http.client.HTTPConnection(address, timeout=20)
    try:
        connection.request("POST", path, body, headers)
        answer = connection.getresponse()
        return answer, answer.read().decode()
    finally:
        connection.close()


def ask(address: str, secret: str, path: str, body: str) -> tuple[int, str]:
    """The status and body of a reply whose signature is right."""
    ticket, nonce = post(address, path, "", {})[0].headers["Rdmawatch-Ticket"], secrets.token_hex(16)
    answer, text = post(address, path, body, {
        "Rdmawatch-Ticket": ticket, "Rdmawatch-Nonce": nonce,
        "Rdmawatch-Signature": signature(secret, "request", path, ticket, nonce, body)})
    assert answer.headers["Rdmawatch-Signature"] == signature(secret, "reply", nonce, str(answer.status), text), text
    return answer.status, text
