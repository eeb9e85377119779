"""The calls that are intercepted: for each module, its functions and methods, and the handler that sorts them.

`Class.*` is every public method, sorted by the table of library calls that the analysis reads too.
"""


def _cursors(*classes: str) -> dict[str, str]:
    return {f"{each}.execute {each}.executemany {each}.callproc": "stores.statement" for each in classes}


COVERED = {
    "builtins": {"open": "files.open_file"},
    "io": {"open": "files.open_file"},
    "os": {
        "open": "files.open_descriptor",
        "remove unlink rmdir": "files.delete",
        "rename replace": "files.rename",
        "symlink link": "files.link",
        "mkdir": "files.make_folder",
        "chmod fchmod chown utime setxattr": "files.change_metadata",
        "stat lstat access listxattr": "files.read",
        "listdir scandir": "files.listing",
        "system": "programs.system",
    },
    "shutil": {"rmtree": "files.delete"},
    "subprocess": {"Popen.__init__": "programs.popen"},
    "sqlite3": {"connect": "files.database"},
    "sqlite3.dbapi2": {"connect": "files.database"},
    "duckdb": {"connect": "files.database"},
    "pyarrow.csv": {"write_csv": "arrow.writer", "read_csv": "files.read"},
    "pyarrow.feather": {"write_feather": "arrow.writer"},
    "pyarrow.dataset": {"write_dataset": "arrow.change"},
    "pyarrow.fs": {
        "FileSystem.open_output_stream FileSystem.open_append_stream": "arrow.output_stream",
        "FileSystem.delete_file FileSystem.delete_dir FileSystem.delete_dir_contents": "arrow.change",
        "_resolve_filesystem_and_path": "files.read",  # Parquet's readers come through here
    },
    "apache_beam.io.filesystems": {
        "FileSystems.create FileSystems.copy FileSystems.rename FileSystems.delete": "stores.file_system"
    },
    "apache_beam.io.gcp.gcsio": {"GcsIO.*": "stores.google_client"},
    "google.cloud.storage.client": {"Client.*": "stores.google_client"},
    "google.cloud.storage.bucket": {"Bucket.*": "stores.google_client"},
    "google.cloud.storage.blob": {"Blob.*": "stores.google_client"},
    "google.cloud.storage.batch": {"Batch.finish": "stores.gcs_batch"},
    "google.cloud.bigquery.client": {"Client.*": "stores.google_client"},
    "botocore.client": {"BaseClient._make_api_call": "stores.aws"},
    **{
        f"pymongo.{package}{module}": {names: "stores.mongodb"}
        for package in ("synchronous.", "")  # they moved in 4.9
        for module, names in (
            ("collection", "Collection.*"),
            ("database", "Database.drop_collection Database.create_collection Database.command"),
            ("mongo_client", "MongoClient.drop_database MongoClient.bulk_write"),
        )
    },
    "psycopg2.extensions": {**_cursors("cursor"), "cursor.copy_expert cursor.copy_from": "stores.statement"},
    "psycopg.cursor": {"Cursor.execute Cursor.executemany Cursor.copy": "stores.statement"},
    "psycopg.cursor_async": {"AsyncCursor.execute AsyncCursor.executemany AsyncCursor.copy": "stores.statement"},
    "pyodbc": {"Cursor.execute Cursor.executemany Connection.execute": "stores.statement"},
    "pymysql.cursors": _cursors("Cursor"),
    "MySQLdb.cursors": _cursors("BaseCursor"),
    "mysql.connector.cursor": _cursors("MySQLCursor", "MySQLCursorPrepared"),
    "mysql.connector.cursor_cext": _cursors("CMySQLCursor", "CMySQLCursorPrepared"),
    "pg8000.dbapi": _cursors("Cursor"),
    "pg8000.legacy": _cursors("Cursor"),
    "pg8000.native": {"Connection.run": "stores.statement"},
    "snowflake.connector.cursor": _cursors("SnowflakeCursor", "SnowflakeCursorBase"),  # the base since 4.0
    "http.client": {"HTTPConnection.putrequest": "web.http_client"},
    "urllib3.connectionpool": {"HTTPConnectionPool.urlopen": "web.urllib3_pool"},
    **{
        package: {"HTTPTransport.handle_request AsyncHTTPTransport.handle_async_request": "web.httpx_transport"}
        for package in ("httpx", "httpx2")
    },
    "aiohttp.client": {"ClientSession._request": "web.aiohttp_session"},
    "smtplib": {"SMTP.sendmail": "web.mail"},
    "grpc._channel": {
        "_UnaryUnaryMultiCallable.__call__ _UnaryUnaryMultiCallable.with_call": "web.grpc_call",
        "_UnaryStreamMultiCallable.__call__": "web.grpc_call",
    },
}
