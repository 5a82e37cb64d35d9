"""A real PostgreSQL of the tests' own, which they may stop and start."""

import glob
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.server import eventually

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class Postgres:
    @staticmethod
    def programs():
        found = shutil.which("pg_ctl") or max(glob.glob("/usr/lib/postgresql/*/bin/pg_ctl"), default=None)
        return found and os.path.dirname(found)

    def __enter__(self):
        self.folder = tempfile.mkdtemp(prefix="pg-")
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=pickup", "--encoding=UTF8", "--locale=C")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [os.path.join(self.programs(), program), "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self._run(
            "pg_ctl", "start", "-l", f"{self.folder}/log", "-o", f"-k {self.folder} -c listen_addresses="
        )

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    @contextmanager
    def paused(self):
        """As `docker pause` leaves it: connections are accepted, and nothing is answered."""
        leader = int(Path(self.folder, "data/postmaster.pid").read_text().split()[0])
        os.kill(leader, signal.SIGSTOP)
        backends = list(map(int, Path(f"/proc/{leader}/task/{leader}/children").read_text().split()))
        try:
            for pid in backends:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in (*backends, leader):
                os.kill(pid, signal.SIGCONT)

    @contextmanager
    def pgbouncer(self, pool_mode):
        """Yields its port, which names a socket in the same folder."""
        config, socket = Path(self.folder, "pgbouncer.ini"), Path(self.folder, ".s.PGSQL.6432")
        Path(self.folder, "users").write_text('"pickup" ""\n')
        config.write_text(
            f"[databases]\n* = host={self.folder}\n"
            f"[pgbouncer]\nunix_socket_dir = {self.folder}\nauth_type = trust\nauth_file = users\n"
            f"pool_mode = {pool_mode}\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([PGBOUNCER, "-q", config], user=self._user, cwd=self.folder) as process:
            try:
                eventually(socket.exists)
                yield 6432
            finally:
                process.kill()
                socket.unlink(missing_ok=True)

    def new_database(self, encoding="UTF8"):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(
            host=self.folder, user="pickup", dbname="postgres", autocommit=True
        ) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
        return f"postgresql+psycopg://pickup@/{name}?host={self.folder}"
