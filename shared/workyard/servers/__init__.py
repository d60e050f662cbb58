"""Private PostgreSQL and RabbitMQ servers that need neither Docker nor root."""

from workyard.servers.errors import ServerError
from workyard.servers.group import running
from workyard.servers.ports import free_port
from workyard.servers.postgres import Postgres
from workyard.servers.rabbitmq import RabbitMQ

__all__ = ["Postgres", "RabbitMQ", "ServerError", "free_port", "running"]
