"""A real deadline around each request, and errors that name a cause without quoting anything."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import honcho
import httpx

from ..base.http import client_for, connection_fault, proxy_for
from ..base.threads import REQUESTS, blocked_aside, wait
from ..errors import HonchoError
from ..settings.route import Server

T = TypeVar("T")

_request = threading.local()

# httpx logs every URL, and a recall's URL holds what the user said.
logging.getLogger("httpx").addFilter(lambda _record: not hasattr(_request, "deadline"))


class _UntilDeadline(httpx.SyncByteStream):
    """Ends a reply that trickles in, which never trips a timeout between two reads."""

    def __init__(self, stream: httpx.SyncByteStream) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if time.monotonic() > _request.deadline:
                raise httpx.ReadTimeout("deadline")
            yield chunk

    def close(self) -> None:
        self._stream.close()


def _limit_request(request: httpx.Request) -> None:
    # The SDK has one timeout for a whole client; this gives each call its own.
    left = _request.deadline - time.monotonic()
    if left <= 0:
        raise httpx.PoolTimeout("deadline")
    request.extensions["timeout"] = httpx.Timeout(left, connect=left * 0.9).as_dict()


def _limit_response(response: httpx.Response) -> None:
    stream = cast(httpx.SyncByteStream, response.stream)
    if response.status_code == 500:
        # Honcho is about to reset this connection. Closed unread, it is not used for the next request.
        stream.close()
        stream = httpx.ByteStream(b"")
    response.stream = _UntilDeadline(stream)


def http_client(address: str) -> httpx.Client:
    client = client_for(address, event_hooks={"request": [_limit_request], "response": [_limit_response]})
    send = client.send

    def send_aside(request: httpx.Request, **options: Any) -> httpx.Response:
        """The SDK's methods are wrapped by pydantic, so they make their requests from within Rust."""
        deadline = _request.deadline

        def run() -> httpx.Response:
            _request.deadline = deadline
            return send(request, **options)

        return blocked_aside(run)

    client.send = send_aside  # type: ignore[method-assign]
    return client


def call(server: Server, request: Callable[[], T], seconds: float) -> T:
    deadline = time.monotonic() + seconds

    def run() -> T:
        _request.deadline = deadline
        return request()

    try:
        reply = REQUESTS.submit(run)
        wait([reply], seconds)
        return reply.result(0)
    except (honcho.HonchoError, httpx.HTTPError, TimeoutError) as error:
        raise _explain(server, error, seconds) from None
    except (ValueError, TypeError, LookupError, AttributeError):  # The SDK met a reply of another shape.
        raise _not_honcho(server) from None


def _not_honcho(server: Server) -> HonchoError:
    return HonchoError(
        f"The reply from {server.address} is not Honcho's. Check base_url and any proxy.{_by_proxy(server)}",
        unfinished=True,
    )


def _explain(server: Server, error: Exception, seconds: float) -> HonchoError:
    at = f"Honcho at {server.address}"
    status = getattr(error, "status", 0)
    if status:
        cause = {
            401: "refused the key (HTTP 401). Check api_key, which `memory-honcho config set api_key` changes.",
            403: "denied access (HTTP 403). Check headers and any proxy.",
            404: "does not know what was asked for (HTTP 404). Check base_url.",
            422: "refused the content (HTTP 422).",
            429: "is limiting requests (HTTP 429).",
        }.get(status, f"answered with an error (HTTP {status}). See its log.")
        proxy = proxy_for(server.address)
        if proxy and status in (403, 407, 502, 503, 504):
            cause = f"was not reached, or refused (HTTP {status}). Check it, and the proxy in {proxy.variable}."
        retry_after = getattr(error, "retry_after", None) or 0
        # A gateway gives up on a request that Honcho may go on to commit.
        unfinished = status in (408, 502) or status > 503
        return HonchoError(f"{at} {cause}", status=status, retry_after=retry_after, unfinished=unfinished)
    origin = error.__cause__ or error
    if isinstance(origin, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout | httpx.ProxyError):
        down = f"Cannot connect to {at}. Check that it is running, and check base_url."
        return HonchoError(connection_fault(server.address, origin) or down)
    if isinstance(origin, httpx.TimeoutException | TimeoutError):
        return HonchoError(f"{at} timed out after {seconds:g} s.{_by_proxy(server)}", unfinished=True)
    if isinstance(origin, ValueError):
        return _not_honcho(server)
    return HonchoError(f"The connection to {at} was lost.{_by_proxy(server)}", unfinished=True)


def _by_proxy(server: Server) -> str:
    proxy = proxy_for(server.address)
    return f" Requests go through the proxy in {proxy.variable}." if proxy else ""
