import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT


def fetch_jars(pom):
    """Has Maven fetch the dependencies of a pom.xml, once. Gives their folder."""
    jars = ROOT / "build" / pom.parent.name
    jars.parent.mkdir(exist_ok=True)
    with open(pom) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (jars / "pom.xml").exists() or (jars / "pom.xml").read_text() != pom.read_text():
            shutil.rmtree(jars, ignore_errors=True)
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
            subprocess.run(["mvn", "-q", "-B", "-f", pom, goal, f"-DoutputDirectory={jars}"], check=True)
            shutil.copy(pom, jars)
    return jars


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        fetch_jars(Path(argument).resolve())
