"""The calls that are intercepted: for each module, its functions and methods, and their kind in `handlers`.

`Class.*` is every public method, sorted by the table of library calls that the analysis reads too.
"""


def _cursors(*classes: str) -> dict[str, str]:
    return {f"{each}.execute {each}.executemany {each}.callproc": "statement" for each in classes}


# Only a check needs these, since they destroy nothing.
ONLY_IN_A_CHECK = ("link", "new folder", "metadata", "look up", "list", "database file", "gcs batch", "mail")

COVERED = {
    "builtins": {"open": "open"},
    "io": {"open": "open"},
    "os": {
        "open": "open descriptor",
        "truncate": "truncate",
        "remove unlink rmdir": "delete",
        "rename replace": "rename",
        "link symlink": "link",
        "mkdir": "new folder",
        "chmod chown utime setxattr": "metadata",
        "stat lstat access listxattr": "look up",
        "listdir scandir": "list",
        "system": "system",
    },
    "shutil": {"rmtree": "delete"},
    "subprocess": {"Popen.__init__": "popen"},
    "sqlite3": {"connect": "database file"},
    "sqlite3.dbapi2": {"connect": "database file"},
    "duckdb": {"connect": "database file"},
    "pyarrow.csv": {"write_csv": "arrow writer", "read_csv": "look up"},
    "pyarrow.feather": {"write_feather": "arrow writer"},
    "pyarrow.dataset": {"write_dataset": "arrow dataset"},
    "pyarrow.fs": {
        "FileSystem.open_output_stream FileSystem.open_append_stream": "arrow stream",
        "FileSystem.delete_file FileSystem.delete_dir FileSystem.delete_dir_contents": "arrow delete",
        "FileSystem.move": "arrow move",
        "_resolve_filesystem_and_path": "look up",  # Parquet's readers come through here
    },
    "fsspec.asyn": {"sync": "fsspec call"},
    "fsspec.spec": {"AbstractFileSystem.open": "fsspec open"},
    "apache_beam.io.filesystems": {
        "FileSystems.create FileSystems.copy FileSystems.rename FileSystems.delete": "beam files"
    },
    "apache_beam.io.gcp.gcsio": {"GcsIO.*": "google"},
    "google.cloud.storage.client": {"Client.*": "google"},
    "google.cloud.storage.bucket": {"Bucket.*": "google"},
    "google.cloud.storage.blob": {"Blob.*": "google"},
    "google.cloud.storage.batch": {"Batch.finish": "gcs batch"},
    "google.cloud.bigquery.client": {"Client.*": "google"},
    "botocore.client": {"BaseClient._make_api_call": "aws"},
    **{
        f"pymongo.{package}{module}": {names: "mongodb"}
        for package in ("synchronous.", "")  # they moved in 4.9
        for module, names in (
            ("collection", "Collection.*"),
            ("database", "Database.drop_collection Database.create_collection Database.command"),
            ("mongo_client", "MongoClient.drop_database MongoClient.bulk_write"),
        )
    },
    "redis.client": {"Redis.execute_command Pipeline.execute": "redis"},
    "confluent_kafka": {"Producer.produce": "kafka"},
    "kafka": {"KafkaProducer.send": "kafka"},
    "psycopg2.extensions": {**_cursors("cursor"), "cursor.copy_expert cursor.copy_from": "statement"},
    "psycopg.cursor": {"Cursor.execute Cursor.executemany Cursor.copy": "statement"},
    "psycopg.cursor_async": {"AsyncCursor.execute AsyncCursor.executemany AsyncCursor.copy": "statement"},
    "pyodbc": {"Cursor.execute Cursor.executemany Connection.execute": "statement"},
    "pymysql.cursors": _cursors("Cursor"),
    "MySQLdb.cursors": _cursors("BaseCursor"),
    "mysql.connector.cursor": _cursors("MySQLCursor", "MySQLCursorPrepared"),
    "mysql.connector.cursor_cext": _cursors("CMySQLCursor", "CMySQLCursorPrepared"),
    "pg8000.dbapi": _cursors("Cursor"),
    "pg8000.legacy": _cursors("Cursor"),
    "pg8000.native": {"Connection.run": "statement"},
    "snowflake.connector.cursor": _cursors("SnowflakeCursor", "SnowflakeCursorBase"),  # the base since 4.0
    "http.client": {"HTTPConnection.putrequest": "http.client"},
    "urllib3.connectionpool": {"HTTPConnectionPool.urlopen": "urllib3"},
    **{
        package: {"HTTPTransport.handle_request AsyncHTTPTransport.handle_async_request": "httpx"}
        for package in ("httpx", "httpx2")
    },
    "aiohttp.client": {"ClientSession._request": "aiohttp"},
    "smtplib": {"SMTP.sendmail": "mail"},
    "grpc._channel": {
        "_UnaryUnaryMultiCallable.__call__ _UnaryUnaryMultiCallable.with_call": "grpc",
        "_UnaryStreamMultiCallable.__call__": "grpc",
    },
}
