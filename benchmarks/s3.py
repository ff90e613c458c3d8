"""A private S3 server on 127.0.0.1, behind a gateway that counts requests and can delay or refuse them."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any
from unittest import mock

LOOPBACK = "127.0.0.1"
KEY, SECRET = "dmp-tests", "dmp-tests-secret"
START_SECONDS = 60
PRECONDITION_FAILED = b"<Error><Code>PreconditionFailed</Code><Message>Refused</Message></Error>"


class Gateway(ThreadingHTTPServer):
    """Passes each request on after `delay` seconds, or answers 412 if it `refuses` its headers."""

    request_queue_size = 128

    def __init__(self, upstream: int) -> None:
        super().__init__((LOOPBACK, 0), _Relay)
        self.upstream, self.delay = upstream, 0.0
        self.refuses: Callable[[Mapping[str, str]], bool] = lambda headers: False
        self.requests: list[tuple[str, str]] = []


class _Relay(BaseHTTPRequestHandler):
    server: Gateway
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        time.sleep(self.server.delay)
        if self.server.refuses(self.headers):
            self._answer(412, {"Content-Length": len(PRECONDITION_FAILED)}, PRECONDITION_FAILED)
            return
        with closing(HTTPConnection(LOOPBACK, self.server.upstream)) as server:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            server.request(self.command, self.path, body, headers)
            answer = server.getresponse()
            content, headers = answer.read(), dict(answer.getheaders())
        if headers.pop("Transfer-Encoding", None):
            headers["Content-Length"] = str(len(content))
        self._answer(answer.status, headers, content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_: Any) -> None:
        pass

    def _answer(self, status: int, headers: Mapping[str, object], content: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)


@contextmanager
def private_s3(folder: Path) -> Iterator[Gateway]:
    """A MinIO with one bucket, `data`. Meanwhile the environment names its gateway, and nothing else."""
    import s3fs

    with _minio(folder) as port, Gateway(port) as gateway:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{gateway.server_port}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": LOOPBACK,
        }
        Thread(target=gateway.serve_forever, name="s3-gateway", daemon=True).start()
        try:
            with mock.patch.dict(os.environ, environment, clear=True):
                s3fs.S3FileSystem.clear_instance_cache()
                s3fs.S3FileSystem().mkdir("data")
                yield gateway
        finally:
            s3fs.S3FileSystem.clear_instance_cache()
            gateway.shutdown()


@contextmanager
def _minio(folder: Path) -> Iterator[int]:
    with socket.create_server((LOOPBACK, 0)) as unused:
        port = unused.getsockname()[1]
    settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off"}
    environment = {"HOME": str(folder)} | {f"MINIO_{name}": value for name, value in settings.items()}
    options = ["--quiet", "--address", f"{LOOPBACK}:{port}", "--certs-dir", "certs"]
    command = [shutil.which("minio") or "minio", "server", *options, "data"]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _is_ready(port):
                if time.monotonic() > deadline:
                    raise TimeoutError("MinIO did not start.")
                time.sleep(0.05)
            yield port
        finally:
            server.kill()


def _is_ready(port: int) -> bool:
    with suppress(OSError), closing(HTTPConnection(LOOPBACK, port, timeout=10)) as server:
        server.request("GET", "/minio/health/cluster")
        return server.getresponse().status == 200
    return False
