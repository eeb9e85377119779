"""Arms the hook in a Python that runs under invaract-launch.

Every Python that the job starts loads this, back to 2.7, so it does little, and silently, until Beam is imported.
"""

import os
import sys

GATES = "INVARACT_GATES"
HERE = os.path.dirname(os.path.abspath(__file__))
IS_WHEEL = os.path.basename(HERE) == "site"
ROOT = os.path.dirname(os.path.dirname(HERE) if IS_WHEEL else HERE)  # the folder that holds the launcher's package


def ancestors_gates():
    """With the environment cleared, the sockets of the launchers that this process descends from."""
    try:
        with open("/proc/net/unix", "rb") as table:
            paths = set(line.split(None, 7)[-1].strip() for line in table if b"/invaract-launch-" in line)
        gates, pid = [], os.getpid()
        while paths and pid > 1:
            with open("/proc/%d/stat" % pid) as stat:
                pid = int(stat.read().rpartition(")")[2].split()[1])
            for path in (each.decode() for each in paths):
                if "/invaract-launch-%d-" % pid in path and os.stat(path).st_uid == os.stat("/proc/%d" % pid).st_uid:
                    gates.insert(0, path)
        return gates
    except (IOError, OSError, ValueError):
        return []


def give_up(gates, reason):
    """Python would swallow an error at start-up and run the job unchecked, so it is Beam's import that fails."""
    import json
    import socket

    for gate in gates:
        try:
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(60)
            connection.connect(gate)
            connection.sendall((json.dumps({"CheckFailed": [reason]}) + "\n").encode())
            connection.recv(1)
            connection.close()
        except (IOError, OSError):
            pass
    if not all(gate.endswith("advisory") for gate in gates):
        raise ImportError("invaract-launch cannot check this job: " + reason)


class Finder(object):
    """Acts on the modules in `watched` as soon as each has been imported."""

    marks_invaract_hook = True

    def __init__(self):
        self.gates = [gate for gate in os.environ.get(GATES, "").split("\n") if gate]
        self.watched = {"apache_beam": self.hook_beam}
        self.searching = set()
        self.is_hooked = False
        self.guard = None

    def find_module(self, name, path=None):  # Python 2
        if name == "apache_beam":
            self.announce()

    def find_spec(self, name, path=None, target=None):
        if name == "invaract_launch" and self.gates:  # the launcher's own, which need not be on the job's path
            return sys.modules["_frozen_importlib_external"].PathFinder.find_spec(name, [ROOT])
        if name not in self.watched or name in self.searching:
            return None
        import importlib.util

        self.searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = Loader(spec.loader, self)
        return spec

    def announce(self):
        """The launcher's watcher sees that this process is hooked from its mapping of this file."""
        self.gates = self.gates or ancestors_gates()
        if not self.gates:
            return
        import ctypes
        import mmap

        with open(os.path.join(HERE, "sitecustomize.py"), "rb") as this:
            mark = mmap.mmap(this.fileno(), 1, access=mmap.ACCESS_READ)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(mark))  # it must outlast the interpreter's shutdown, as Beam does
        self.is_hooked = sys.version_info >= (3, 9)
        if not self.is_hooked:
            give_up(self.gates, "it runs on Python %d.%d, and the check needs 3.9 or later" % sys.version_info[:2])

    def start_guard(self):
        if not self.guard:
            from invaract_launch.fence.guard import Guard

            self.guard = Guard(self.gates, self.watched)

    def hook_beam(self, beam):
        try:
            if self.is_hooked:
                self.start_guard()
                from invaract_launch.hooks.install import install

                install(self.guard)
        except Exception as error:
            version = getattr(beam, "__version__", "of an unknown version")
            give_up(self.gates, "the hook could not be set on Beam %s (%r)" % (version, error))


class Loader(object):
    def __init__(self, loader, finder):
        self.loader, self.finder = loader, finder

    def __getattr__(self, name):
        return getattr(self.loader, name)

    def exec_module(self, module):
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self.loader
        if name == "apache_beam":
            self.finder.announce()
        self.loader.exec_module(module)
        self.finder.watched[name](module)


def keep_hook_across(name, gates):
    original = getattr(os, name)

    def execute(path, args, *env, **named):
        try:
            from invaract_launch.starts.rewrite import before_exec

            path, args, env = before_exec(path, args, env, gates)
        except Exception:  # an unhooked Beam is the watcher's to stop
            pass
        return original(path, args, *env, **named)

    if original in getattr(os, "supports_fd", ()):
        os.supports_fd.add(execute)
    setattr(os, name, execute)


def arm():
    if any(getattr(finder, "marks_invaract_hook", False) for finder in sys.meta_path):
        return
    finder = Finder()
    sys.meta_path.insert(0, finder)
    if finder.gates and sys.version_info >= (3, 9):
        keep_hook_across("execv", finder.gates)
        keep_hook_across("execve", finder.gates)
        try:
            finder.start_guard()
        except Exception:  # it is tried again when Beam is imported, and then fails the import
            pass


def wait_for_launcher():
    """The job's Python starts while the launcher is still reading the contract, which may turn out to be wrong."""
    try:
        descriptor, inode = map(int, os.environ.pop("INVARACT_HOLD").split())
        if os.fstat(descriptor).st_ino != inode:  # a process that a .pth file started
            return
    except (KeyError, OSError):
        return
    is_released = False
    try:
        is_released = os.read(descriptor, 1)
    finally:
        if not is_released:
            os._exit(1)
    os.close(descriptor)


def run_hidden_sitecustomize():
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    this = sys.modules.pop("sitecustomize")
    Finder.module = this  # Python 2 clears a module that nothing refers to
    try:
        import sitecustomize  # noqa: F401
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


arm()
wait_for_launcher()
if __name__ == "sitecustomize":
    run_hidden_sitecustomize()
