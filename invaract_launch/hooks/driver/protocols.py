"""Clients with a protocol of their own: Redis, Kafka, FTP and SFTP."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

from invaract_launch.hooks.driver import guard
from invaract_launch.hooks.driver.guard import Call, Skipped
from invaract_launch.plan import READ
from invaract_launch.shared.library_calls import mode_kind

# By a command's first word, or its first two.
_REDIS_READS = re.compile(
    r"""(?ix)([HM]?GET|HGETALL|GET(BIT|RANGE)|H?EXISTS|H?KEYS|HVALS|[HSZ]?SCAN|[HLX]?LEN|H?STRLEN|HMGET|TYPE|P?TTL|DUMP
    |L(INDEX|POS|RANGE)|S(MEMBERS|M?ISMEMBER|CARD|DIFF|INTER|UNION)|[HSZ]?RAND(MEMBER|FIELD|OMKEY)|(BIT|PF|Z|ZLEX)COUNT
    |[XZ](REV)?RANGE(BY\w+)?|Z(CARD|M?SCORE|(REV)?RANK)|XREAD|XINFO|GEO(DIST|HASH|POS|SEARCH)|\w+_RO
    |JSON\.(M?GET|TYPE|OBJKEYS|\w+LEN)|FT\.(SEARCH|INFO|AGGREGATE)|TS\.(M?GET|M?RANGE|INFO)|(CONFIG|MEMORY)\ (GET|USAGE)
    |Z(DIFF|INTER|UNION)|[SZ]INTERCARD|XPENDING|BITPOS|LCS|SUBSTR|H?P?(TTL|EXPIRETIME)|[BC]F\.M?EXISTS|ROLE|QUIT|PUBSUB
    |PING|ECHO|INFO|TIME|DBSIZE|AUTH|HELLO|SELECT|COMMAND|CLIENT|OBJECT|(UN)?WATCH|SCRIPT\ (LOAD|EXISTS))(\ |$)"""
)
REDIS_SCHEMES = ("redis://", "rediss://")  # any such output may be the one that a key is in
# With the reply that says it was done.
_FTP_CHANGES = {
    **dict.fromkeys(["STOR", "STOU", "APPE"], 226),
    **dict.fromkeys(["DELE", "RMD", "RNTO", "SITE", "MFMT"], 250),
    "RNFR": 350,
    "MKD": 257,
}


def _text(word: Any) -> str:
    return word.decode(errors="replace") if isinstance(word, bytes) else str(word)


def _is_read(command: Any) -> bool:
    words = [_text(each).upper() for each in command[:20]]
    return "STORE" not in words if words[0] == "SORT" else bool(_REDIS_READS.match(" ".join(words[:2])))


def _may_change(call: Call, target: str | None, names: list[str], schemes: str) -> bool:
    """A key or a relative path seldom spells an output's name, so any output of the protocol may be the one."""
    return guard.may_change(call, target, names=[*names, *(f"{each}://" for each in schemes.split())])


def redis_keys(commands: list[Any]) -> list[str] | None:
    """The keys that the commands change; None if they only read."""
    changes = [(_text(each[0]).upper(), each) for each in commands if not _is_read(each)]
    keys = [_text(key) for verb, each in changes for key in each[1 : None if verb in ("DEL", "UNLINK") else 2]]
    keys += ["$" for verb, _ in changes if verb.startswith("FLUSH")]  # it may name any output
    return keys if changes else None


def redis(call: Call) -> Any:
    """A skipped command answers True, so that a job which takes a lock goes on to build its pipeline."""
    client, is_batch, is_async = call.args[0], call.name.endswith(".execute"), ".asyncio." in call.name
    commands = [each[0] for each in client.command_stack] if is_batch else [call.args[1:]]
    reads = list(map(_is_read, commands))
    if (keys := redis_keys(commands)) is None:
        return call.proceed()
    named = call._replace(name=f"Redis {_text(commands[reads.index(False)][0])}")
    if guard.may_change(named, None, names=[*keys, *REDIS_SCHEMES]):
        return call.proceed()
    if not is_batch:
        return sys.modules["asyncio"].sleep(0, True) if is_async else True
    client.command_stack = [each for each, is_read in zip(client.command_stack, reads) if is_read]

    def filled(answers: list[Any]) -> list[Any]:
        return [answers.pop(0) if is_read else True for is_read in reads]

    async def later() -> list[Any]:
        return filled(await call.proceed())

    return later() if is_async else filled(call.proceed())


def kafka(call: Call) -> Any:
    given = call.get(1, "topic", "topics", "new_topics", "records_to_delete", "topic_partition_offsets")
    named = [given] if isinstance(given, str) else given
    topics = [str(getattr(each, "topic", None) or getattr(each, "name", each)) for each in named]
    if guard.may_change(call, next(iter(topics), None), names=topics):
        return call.proceed()
    if on_delivery := call.kwargs.get("on_delivery") or call.kwargs.get("callback"):  # the job may wait for it
        call._replace(original=on_delivery, args=(None, Skipped()), kwargs={}).proceed_watched()
    return Skipped()


def ftp(call: Call) -> Any:
    verb, _, path = call.get(1, "cmd").partition(" ")
    reply = _FTP_CHANGES.get(verb.upper())
    if not reply or _may_change(call._replace(name=f"FTP {verb}"), path, [path], "ftp ftps"):
        return call.proceed()
    if call.name.endswith("transfercmd"):  # the job would go on to wait for the server
        raise guard.stopped(call)
    return f'{reply} "{path}"'


def sftp(call: Call) -> Any:
    verb = call.name.rpartition(".")[2]
    opens, mode = verb in ("open", "file"), call.get(2, "mode") or "r"
    paths = [
        _text(each)
        for each in (call.get(2, "remotepath"), *call.args[1:3], *call.kwargs.values())[not verb.startswith("put") :]
        if isinstance(each, (str, bytes, os.PathLike))
    ]
    if (opens and mode_kind(mode) == READ) or _may_change(call, paths[0], paths, "sftp ssh scp"):
        return call.proceed()
    return Skipped()
