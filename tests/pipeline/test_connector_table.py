"""Every public IO transform of the installed Beam is in a table, so a new one cannot pass as a harmless step."""

import importlib
import inspect
import pkgutil
import warnings

import apache_beam as beam
import pytest

from invaract_launch.analysis.transforms.table import MODELS
from invaract_launch.pipeline.connectors import external
from invaract_launch.pipeline.connectors.table import connector_of

# They move no data themselves: each is made of transforms that are in the tables.
COMPOSITES = {
    "io.gcp.pubsub.MultipleReadFromPubSub",
    "io.gcp.dicomio.FormatToQido",
    "io.gcp.healthcare.dicomio.FormatToQido",
}


def public_transforms():
    found = (each.name for each in pkgutil.walk_packages(beam.io.__path__, "apache_beam.io.", lambda _: None))
    names = [name for name in found if "test" not in name and ".internal" not in name]
    for name in (*names, "apache_beam.dataframe.io", "apache_beam.transforms.managed"):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                module = importlib.import_module(name)
        except ImportError:  # its extra is not installed, or this Beam is older
            continue
        for cls in vars(module).values():
            is_transform = inspect.isclass(cls) and cls.__module__ == name and issubclass(cls, beam.PTransform)
            if is_transform and not cls.__name__.startswith("_"):
                yield f"{name.removeprefix('apache_beam.')}.{cls.__name__}", cls


def is_listed(name, cls):
    urns = [value for key, value in vars(cls).items() if key.startswith("URN")]
    return connector_of(name) or name in MODELS or name in COMPOSITES or (urns and all(map(external.reader_of, urns)))


def test_every_io_transform_is_a_connector_or_declared_unsupported():
    transforms = dict(public_transforms())

    assert {"io.textio.WriteToText", "io.kafka.ReadFromKafka"} <= transforms.keys()
    assert [name for name, cls in transforms.items() if not is_listed(name, cls)] == []


@pytest.mark.parametrize("urn", ["", "beam:transform:org.apache.beam:solace_write:v1"])
def test_a_new_transform_would_be_noticed(urn):
    assert not is_listed("io.solace.WriteToSolace", type("WriteToSolace", (beam.PTransform,), {"URN": urn}))
