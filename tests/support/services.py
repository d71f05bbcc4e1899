"""Real PostgreSQL and MariaDB: one server of each for a test process, a database for a test."""

import secrets
import socket
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
import sqlalchemy
import tenacity
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from tests.support.images import database_image


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass(frozen=True)
class DatabaseServer:
    container: DockerContainer
    url: sqlalchemy.URL

    def execute(self, statement):
        engine = sqlalchemy.create_engine(
            self.url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool
        )
        with engine.connect() as connection:
            connection.exec_driver_sql(statement)

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(sqlalchemy.exc.OperationalError),
        wait=tenacity.wait_fixed(0.1),
        stop=tenacity.stop_after_delay(90),
        reraise=True,
    )
    def wait_until_ready(self):
        self.execute("SELECT 1")

    def restart(self):
        """Kill the server and start it again on the same data and port."""
        self.container.get_wrapped_container().restart(timeout=0)
        self.wait_until_ready()

    def new_database(self):
        """Create an empty database and return its URL."""
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url.set(database=name).render_as_string(hide_password=False)


@contextmanager
def database_server(command, driver, database):
    # The reaper's image comes from a registry, which may not answer. Instead, `timeout` ends a
    # server whose test process was killed.
    testcontainers_config.ryuk_disabled = True
    port, password = free_port(), secrets.token_hex(16)
    container = DockerContainer(database_image(), command=["timeout", "3h", command])
    container.with_envs(PORT=str(port), PASSWORD=password)
    if container.get_docker_client().client.networks.list(names=["bridge"]):
        container.with_env("ADDRESS", "0.0.0.0").ports[str(port)] = ("127.0.0.1", port)
    else:
        container.with_env("ADDRESS", "127.0.0.1").with_kwargs(network_mode="host")
    with container:
        url = sqlalchemy.URL.create(driver, "bashpar", password, "127.0.0.1", port, database)
        server = DatabaseServer(container, url)
        server.wait_until_ready()
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    with database_server("start-postgres", "postgresql+psycopg", "postgres") as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    with database_server("start-mariadb", "mysql+pymysql", "mysql") as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    return postgres_server.new_database()


@pytest.fixture
def mariadb_url(mariadb_server):
    return mariadb_server.new_database()
