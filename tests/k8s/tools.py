"""Programs from conda-forge, installed into the user's cache when they are first needed."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

from platformdirs import user_cache_path

from workyard.servers import installer

PACKAGES = frozendict(
    {
        "kube-apiserver": ("kubernetes-server", "1.34"),
        "kube-controller-manager": ("kubernetes-server", "1.34"),
        "etcd": ("etcd", "3"),
        "kustomize": ("kustomize", "5"),
        "prometheus": ("prometheus", "2"),
        "openssl": ("openssl", "3"),
        "pg_dump": ("postgresql", "18"),
        "pg_restore": ("postgresql", "18"),
        "psql": ("postgresql", "18"),
    }
)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@cache
def tool(name):
    package, version = PACKAGES[name]
    prefix = user_cache_path("workyard", ensure_exists=True) / f"{package}-{version}"
    run(sys.executable, "-P", installer.__file__, f"{package} {version}.*", prefix, umask=0o022)
    return os.fspath(prefix / "bin" / name)


@contextmanager
def serving(folder, name, *arguments):
    """Without this host's variables, which might point at a real cluster."""
    with (folder / f"{name}.log").open("a") as log:
        server = subprocess.Popen([tool(name), *arguments], env={}, stdout=log, stderr=log)
    try:
        yield server
    finally:
        server.kill()
        server.wait()


def certificate(folder):
    """For 127.0.0.1, and its own authority. Returns its file and its key's."""
    files = folder / "loopback.crt", folder / "loopback.key"
    run(
        *(tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=test"),
        *("-addext", "subjectAltName=IP:127.0.0.1"),
        *("-addext", "keyUsage=digitalSignature,keyCertSign"),
        *("-out", files[0], "-keyout", files[1]),
    )
    return files
