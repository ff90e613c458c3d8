"""The command that checks a machine or a cluster."""

from typer import Exit

from dmp.api.doctor import examine_all
from dmp.cli.cluster import Cluster


def doctor(cluster: Cluster) -> None:
    """Check and time this machine, its GPUs and a cluster's workers, and print a report in Markdown."""
    is_sound = True
    with cluster.client() as client:
        for place, facts in examine_all(client):
            print(f"## {place}\n", flush=True)
            for name, text, is_fault in facts:
                print(f"- {name}: {' '.join(text.split())}", flush=True)
                is_sound &= not is_fault
            print()
    if not is_sound:
        raise Exit(1)
