"""A launch that passes does what the bare command does, and a check of the same command changes nothing."""

import shutil

import pytest
from workshop import CONTRACT, HEADER, Shop

PIPELINE = "with new_pipeline() as p:\n    sales(p) | save('out/totals/part')\n"
# Importing Beam is most of a launch's time, and each command is run three times. The look-ahead needs no Beam, so a
# command has a real pipeline only if the hook or the verdict matters to it.
NO_PIPELINE = "os.makedirs('out/totals', exist_ok=True)\nopen('out/totals/part', 'w').close()\n"
NEEDS_BEAM = {"replaces PYTHONPATH", "empties its TMPDIR", "runs its job in the background", "fails after its job"}
# It logs its call, and answers with the log's length.
TOOL = '#!/bin/sh\necho "${0##*/} $*" >> calls.log || exit 9\nwc -l < calls.log\ncase "$*" in *absent*) exit 1;; esac\n'
SCRIPTS = {
    "seeds after it truncates": "bq query 'TRUNCATE TABLE d.totals'; bq query 'CALL d.seed()'; python job.py",
    "branches on a delete": "if gsutil rm gs://lake/absent; then echo rerun; else echo first; fi; python job.py",
    "ignores a failed delete": "set -e; gsutil rm gs://lake/absent || true; python job.py",
    "finds its programs": "command -v rm gsutil; type -a find | wc -l; echo $PATH $SHELLOPTS | md5sum; python job.py",
    "counts what a delete freed": "ln out/totals/old link; rm -r out; stat -c %h link; python job.py",
    "archives the old output": "mv out/totals archive; gzip -n archive/old; echo more >> archive/notes; python job.py",
    "sets its own PATH": 'PATH=$(dirname "$(command -v python)"):/usr/bin:/bin; rm -rf out; python job.py; touch done',
    "replaces PYTHONPATH": "export PYTHONPATH=$PWD; python job.py",
    "empties its TMPDIR": 'touch "$TMPDIR/a"; ls -A "$TMPDIR"; find "$TMPDIR" -mindepth 1 -delete; python job.py',
    "holds a lock": "exec 9>lock; flock -n 9 && rm -rf out && python job.py",
    "exports a function to find": "f() { echo $1; }; export -f f; find job.py -exec bash -c 'f {}' \\; ; python job.py",
    "advances a watermark": "read day; echo $day > watermark; python job.py | tee job.log; echo done > today.done",
    "fails after its job": "trap 'gsutil cp job.py gs://lake/logs' EXIT; rm -r out; python job.py; exit 7",
    "runs its job in the background": "rm -r out; python job.py & wait $!; psql -c 'VACUUM'",
}
CLEAR = "shutil.rmtree('out/totals')\n"
DRIVERS = {
    "takes a queue item on each side": f"tool('next')\n{CLEAR}tool('next')\n",
    "refreshes a token": f"{CLEAR}token = open('token').read()\nopen('token', 'w').write(token + '+')\n",
    "reads stdin after clearing": f"{CLEAR}print(input())\n",
    "reads on in an open file": f"source = open('token', 'rb', buffering=0)\n{CLEAR}print(source.read())\n",
    "has a write in its buffer": f"log = open('notes', 'w')\nlog.write('once')\nprint('a', end='')\n{CLEAR}log.close()\n",
    "appends to an open log": f"logging.basicConfig(filename='job.log', force=True)\n{CLEAR}logging.warning('cleared')\n",
    "is in a transaction": f"db = sqlite3.connect('s.db')\ndb.executescript('PRAGMA journal_mode=WAL; CREATE TABLE t (n)')\ndb.execute('INSERT INTO t VALUES (1)')\n{CLEAR}db.commit()\nprint(db.execute('SELECT * FROM t').fetchall())\ndb.close()\nos.remove('s.db')\n",
    "holds a lock": f"lock = open('token')\nfcntl.flock(lock, fcntl.LOCK_EX)\n{CLEAR}print(os.system('flock -n token true'))\nfcntl.flock(lock, fcntl.LOCK_UN)\n",
    "shares memory": f"lock = multiprocessing.Lock()\nlock.acquire()\n{CLEAR}lock.release()\n",
    "has handlers at exit": f"atexit.register(tool, 'bye')\nown = tempfile.TemporaryDirectory()\n{CLEAR}print(os.path.isdir(own.name))\nown.cleanup()\n",
    "waits for a helper": f"helper = subprocess.Popen(['sh', '-c', 'exit 3'])\n{CLEAR}print(helper.wait())\n",
    "counts its children": f"ended = []\nsignal.signal(signal.SIGCHLD, lambda *_: ended.append(1))\n{CLEAR}print(ended)\n",
    "clears in threads": "with concurrent.futures.ThreadPoolExecutor() as pool: print(*pool.map(os.remove, ['out/totals/old']))\n",
    "draws seeded numbers": f"random.seed(1)\n{CLEAR}print(random.random())\n",
    "deletes what is not there": "try: os.remove('out/totals/absent')\nexcept OSError as error: print(repr(error), error.filename)\n",
    "subclasses FileIO": f"print(type('Own', (io.FileIO,), {{}})('token').read(), isinstance(open('token', 'rb').raw, io.FileIO))\n{CLEAR}",
    "keeps open on a class": f"class Files: opener = open\nprint(Files().opener('token').read(), open, pickle.loads(pickle.dumps(open))('token').read())\n{CLEAR}",
    "logs a traceback": "for mode in 'rw':\n    try: open('absent/a', mode)\n    except OSError: traceback.print_exc(file=sys.stdout)\n",
    "clears through a program": "tool('rm', 'gs://lake/totals/*')\nprint(os.system('rm -r out'))\n",
}
# In the look-ahead each of these would take its fallback, and be refused.
FALLBACKS = {
    "stdin": "target = sys.stdin.readline().strip()",
    "a program": "target = subprocess.getoutput('gsutil ls >/dev/null && echo typed')",
    "a socket": "try: socket.socket().close(); target = 'typed'\nexcept OSError: target = ''",
    "a link": "try: os.symlink('out', 'latest'); target = 'typed'\nexcept OSError: target = ''",
    "a listing": "target = '' if 'totals' in listdir('out') else 'typed'",
    "a file that it writes": "notes.write('typed'); notes.flush(); target = open('notes').read()",
}
IMPORTS = """import atexit, concurrent.futures, fcntl, multiprocessing, pickle, random, shutil, signal, socket, sqlite3, subprocess, tempfile
import io, logging, os, sys, traceback
from os import listdir
def tool(*words): print(subprocess.run(['gsutil', *words], capture_output=True).stdout, flush=True)
"""
CHOOSING = PIPELINE.replace("'out/totals/part'", "'out/totals/part' if target == 'typed' else 'out/elsewhere'")


def ending(name):
    return HEADER + PIPELINE if name in NEEDS_BEAM else NO_PIPELINE


COMMANDS = {
    **{f"a script that {name}": (["bash", "-c", script], IMPORTS + ending(name)) for name, script in SCRIPTS.items()},
    **{f"a job that {name}": (["python", "job.py"], IMPORTS + code + ending(name)) for name, code in DRIVERS.items()},
    **{
        f"a job that chooses its output by {name}": (
            ["python", "job.py"],
            f"{IMPORTS}notes = open('notes', 'w')\n{CLEAR}{code}\n{HEADER}{CHOOSING}",
        )
        for name, code in FALLBACKS.items()
    },
}


@pytest.mark.parametrize(("command", "job"), COMMANDS.values(), ids=COMMANDS)
def test_command(tmp_path, monkeypatch, command, job):
    folder, temporary = tmp_path / "shop", tmp_path / "tmp"
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=":")
    monkeypatch.setenv("TMPDIR", str(temporary))

    options, outcome = ((), "passed") if HEADER in job else (("--allow-no-pipeline",), "not_checked")

    def prepared():
        for each in (folder, temporary):
            shutil.rmtree(each, ignore_errors=True)
            each.mkdir()
        shop = Shop(folder)
        shop.contract(outputs=[CONTRACT["outputs"][0]])
        shop.write(
            {"out/totals/old": "old", "token": "t", **{f"bin/{each}": TOOL for each in ("gsutil", "bq", "psql")}}
        )
        shop.write({"job.py": job})
        return shop

    shop = prepared()
    if CHOOSING not in job:  # those are about the look-ahead alone
        before = shop.files()
        shop.launch("--check-only", *options, command=command, input="typed\n")
        assert shop.files() == before
    bare = shop.run(*command, input="typed\n")
    after = shop.files()
    assert any(name.startswith("out/totals/part") for name in after), bare.stderr
    wrapped = prepared().launch("--quiet", *options, command=command, input="typed\n")
    assert (wrapped.returncode, wrapped.stdout, shop.files()) == (bare.returncode, bare.stdout, after), wrapped.stderr
    assert (wrapped.stderr.count("\n"), shop.result["outcome"]) == (bare.stderr.count("\n"), outcome)
