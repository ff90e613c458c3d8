"""TLS for a cluster that other machines can reach, since a Dask port runs any code that is sent to it."""

import ipaddress
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from distributed import Security

from dmp.concurrency import Owner
from dmp.errors import ClusterError

ROLES = ("client", "scheduler", "worker")


def is_loopback(scheduler_options: Mapping[str, Any]) -> bool:
    host = scheduler_options.get("host")
    try:
        return host == "localhost" or ipaddress.ip_address(str(host)).is_loopback
    except ValueError:
        return host is None and scheduler_options.get("interface") == "lo"


class Keys:
    """A new key and its certificate, in a folder that only the user can read, until `remove` or exit.

    The folder also holds Dask's configuration for a client, so it can be the value of DASK_CONFIG.
    """

    def __init__(self, parent: Path) -> None:
        import cryptography  # noqa: F401  (Dask would hide the name of what is missing.)

        made = Security.temporary().get_tls_config_for_role("worker")
        try:
            parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder = Path(tempfile.mkdtemp(prefix="cluster-", dir=parent))
            self.remove = weakref.finalize(
                self, Owner().run, partial(shutil.rmtree, self.folder, ignore_errors=True)
            )
            cert, key = self._write("cert.pem", made["cert"]), self._write("key.pem", made["key"])
            tls = {"ca-file": cert, "client": {"cert": cert, "key": key}}
            self._write("client.yaml", yaml.safe_dump({"distributed": {"comm": {"tls": tls}}}))
        except OSError as error:
            raise ClusterError(
                f"Cannot keep the cluster's keys in {parent} ({str(error.strerror).lower()}); "
                "set the recipe's shared_temp_directory to a folder that every node can read."
            ) from error
        self.security = security_in(self.folder)

    def _write(self, name: str, text: str) -> str:
        path = self.folder / name
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(text)
        return str(path)


def security_in(folder: Path) -> Security:
    files = {f"tls_{role}_{part}": str(folder / f"{part}.pem") for role in ROLES for part in ("cert", "key")}
    return Security(require_encryption=True, tls_ca_file=str(folder / "cert.pem"), **files)
