"""More rows of `INTERCEPTED`, for the clients that most jobs never import."""

from __future__ import annotations

from invaract_launch.hooks import driver

_TOPIC_CHANGES = "create_topics delete_topics delete_records"


def _methods(owner: str, names: str) -> str:
    return " ".join(f"{owner}.{name}" for name in names.split())


def _cursors(*classes: str) -> dict[str, str]:
    return {f"{each}.execute {each}.executemany {each}.callproc": "databases.execute" for each in classes}


INTERCEPTED = {
    "sqlite3": {"connect": "databases.sqlite"},
    "sqlite3.dbapi2": {"connect": "databases.sqlite"},
    "psycopg2": {"connect": "databases.psycopg2"},
    "psycopg.cursor": {"Cursor.execute Cursor.executemany Cursor.copy": "databases.execute"},
    "psycopg.cursor_async": {"AsyncCursor.execute AsyncCursor.executemany AsyncCursor.copy": "databases.execute"},
    "pyodbc": {"Cursor.execute Cursor.executemany Connection.execute": "databases.execute"},
    "duckdb": {
        "connect": "duckdb.connect",
        "execute executemany sql query": "duckdb.execute",
        _methods("DuckDBPyConnection", "execute executemany sql query append"): "duckdb.execute",
        _methods("DuckDBPyRelation", "to_csv write_csv to_parquet write_parquet"): "duckdb.export",
        _methods("DuckDBPyRelation", "create to_table insert insert_into update"): "duckdb.store",
    },
    "pymysql.cursors": _cursors("Cursor"),
    "MySQLdb.cursors": _cursors("BaseCursor"),
    "mysql.connector.cursor": _cursors("MySQLCursor", "MySQLCursorPrepared"),
    "mysql.connector.cursor_cext": _cursors("CMySQLCursor", "CMySQLCursorPrepared"),
    "pg8000.dbapi": _cursors("Cursor"),
    "pg8000.legacy": _cursors("Cursor"),
    "pg8000.native": {"Connection.run": "databases.execute"},
    "snowflake.connector.cursor": _cursors("SnowflakeCursor", "SnowflakeCursorBase"),  # the base since 4.0
    **{
        module: {"Redis.execute_command Pipeline.execute Pipeline.immediate_execute_command": "protocols.redis"}
        for module in ("redis.client", "redis.asyncio.client")
    },
    "confluent_kafka": {"Producer.produce Producer.produce_batch": "protocols.kafka"},
    "confluent_kafka.admin": {_methods("AdminClient", _TOPIC_CHANGES): "protocols.kafka"},
    "kafka": {f"KafkaProducer.send {_methods('KafkaAdminClient', _TOPIC_CHANGES)}": "protocols.kafka"},
    "kafka.admin._topics": {_methods("TopicAdminMixin", _TOPIC_CHANGES): "protocols.kafka"},  # since 3.0
    "kafka.admin._partitions": {"PartitionAdminMixin.delete_records": "protocols.kafka"},
    "ftplib": {_methods("FTP", "storbinary storlines ntransfercmd sendcmd voidcmd"): "protocols.ftp"},
    "paramiko.sftp_client": {
        _methods("SFTPClient", "put putfo open file remove unlink rename posix_rename truncate"): "protocols.sftp",
        _methods("SFTPClient", "rmdir mkdir symlink chmod chown utime"): "protocols.sftp",
    },
}
# They reach stores by ways that are not seen here.
UNSEEN = "tensorflow polars deltalake obstore tensorstore asyncpg connectorx".split()


def rows(module: str) -> dict[str, str]:
    if module in UNSEEN:
        driver._dispatch("custody.before_unseen", f"import {module}", lambda: None, (), {})
    return INTERCEPTED.get(module, {})
