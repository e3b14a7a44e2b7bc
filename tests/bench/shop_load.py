"""The clients of the benchmarks' web servers."""

import concurrent.futures
import contextlib
import http.client
import time

CLIENTS = 4


def shop_load(app):
    """Returns a function that keeps the server busy for some seconds."""
    (port,) = app.tell("port")

    def client(seconds):
        end, limit = time.monotonic() + seconds, 0
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", int(port))) as connection:
            while time.monotonic() < end:
                limit = (limit + 37) % 1000
                for view in ("page", "search"):
                    connection.request("GET", f"/{view}/{limit}")
                    response = connection.getresponse()
                    assert response.status == 200 and response.read()

    def work(seconds):
        with concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(client, [seconds] * CLIENTS))

    return work
