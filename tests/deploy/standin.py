"""A stand-in for a batch system's commands: `standin.py KIND submit|list|cancel ARGUMENT...`.

A job is a file in `queue/`, named NUMBER@SITE, and never starts. One that holds the line FAILED is in Grid
Engine's error state, or on HTCondor's hold. The formats of Slurm, Grid Engine and HTCondor are those of
versions 22.05, 8.1.9 and 23.9.
"""

import fnmatch
import itertools
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

kind, role, *arguments = sys.argv[1:]


def option(name):
    return arguments[arguments.index(name) + 1] if name in arguments else ""


def setting(script, pattern):
    found = re.findall(f"^{pattern}", script, re.MULTILINE)
    return found[-1] if found else ""


def name_in(script):
    return setting(script, r"#\S+ -[JN] (\S+)")


def new_number():
    for number in itertools.count(1):
        with suppress(FileExistsError):
            Path(f"number-{number}").mkdir()
            return number


def submit():
    script = Path(arguments[-1]).read_text() if arguments else sys.stdin.read()
    number = new_number()
    site = os.environ.get("ROUTE") or setting(script, r"#(?:SBATCH --clusters=|PBS -q \w*@)(\w+)")
    Path(f"number-{number}/job").write_text(f"{script}\nPATH {' '.join(arguments)}\n")
    Path(f"number-{number}/job").rename(f"queue/{number}@{site}")
    answers = {
        "slurm": f"Submitted batch job {number}" + (site and f" on cluster {site}"),
        "pbs": f"{number}.{site or 'pbs01'}.example.org",
        "lsf": f"Job <{number}> is submitted to default queue <normal>.",
        "sge": f'Your job {number} ("{name_in(script)}") has been submitted',
        "htcondor": f"Submitting job(s).\n1 job(s) submitted to cluster {number}.",
    }
    print(answers[kind])


def row(number, site, script):
    """What the listing shows of a job, if anything."""
    name, has_failed = name_in(script), "\nFAILED" in script
    if kind == "slurm":
        (columns,) = (word.removeprefix("--format=") for word in arguments if word.startswith("--format="))
        is_hidden = os.environ.get("SQUEUE_STATES") == "RUNNING"
        return not is_hidden and columns.replace("%i", number).replace("%o", setting(script, "PATH (.*)"))
    if kind == "pbs":
        return option("-N") in ("", name) and f"{number}.{site or 'pbs01'}"
    if kind == "lsf":
        return fnmatch.fnmatch(name, option("-J") or "*") and number
    if kind == "sge":
        line = f"{number:>7} 0.00000 {name[:10]} me           {'Eqw' if has_failed else 'qw'}    01/02/2026"
        return line + (f"\n       Full jobname:     {name}" if "-r" in arguments else "")
    if mark := setting(option("-constraint"), "DmpMark == (.*)"):
        return mark == setting(script, "MY.DmpMark = (.*)") and number
    return not has_failed and number


def list_jobs():
    site, rows = option("-M") or option("-q").removeprefix("@"), []
    for path in Path("queue").glob(f"*@{site}"):
        with suppress(FileNotFoundError):
            rows.append(row(path.name.partition("@")[0], site, path.read_text()))
    if kind == "slurm" and site:
        print(f"CLUSTER: {site}")
    if kind == "sge" and rows:
        print("job-ID  prior   name       user         state submit/start at\n" + "-" * 60)
    if kind == "lsf" and not any(rows):
        sys.exit(f"Job <{option('-J')}> is not found" if option("-J") else "No unfinished job found")
    print(*filter(None, rows), sep="\n")


def cancel():
    absent = []
    for job in filter(re.compile(r"\d").match, arguments):
        number, _, server = job.partition(".")
        site = option("-M") or server.removesuffix(".example.org").removeprefix("pbs01")
        try:
            Path(f"queue/{number}@{site}").unlink()
        except FileNotFoundError:
            absent.append(job)
    if absent and kind != "slurm":
        sys.exit(f"Unknown job {absent[0]}")


{"submit": submit, "list": list_jobs, "cancel": cancel}[role]()
