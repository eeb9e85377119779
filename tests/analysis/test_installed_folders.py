"""A library in a folder given to `pip --target` is not the job's own code."""

from invaract_launch.analysis.loading.source import is_installed


def test_only_the_packages_that_an_installer_recorded_count(tmp_path):
    (tmp_path / "rates-1.0.dist-info").mkdir()
    (tmp_path / "rates-1.0.dist-info" / "RECORD").write_text("rates/__init__.py,,\nrates/client.py,,\n")

    assert is_installed("rates.client", str(tmp_path / "rates" / "client.py"))
    assert not is_installed("shop.job", str(tmp_path / "shop" / "job.py"))
    assert not is_installed("__main__", str(tmp_path / "job.py"))
