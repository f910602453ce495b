"""`constatar clean` removes only what a branch of the user's holds."""

import json

from click.testing import CliRunner
from support.workshop import doubles

from constatar.surfaces.cli import constatar


def clean(shop, *options):
    done = CliRunner().invoke(constatar, ["clean", "--repo", str(shop.repo.path), *options])
    return json.loads(done.output)


def test_unmerged_work_stays_and_the_audit_still_passes(shop):
    shop.unit().unit("more", "touch more", {"depends_on": ["solve"]}, oracle=[doubles(0), "false"])
    assert shop.run().code == 1
    merged, unmerged = (shop.repo.git("rev-parse", f"constatar/{e}") for e in ("solve", "more"))
    gone = [f"refs/constatar/kept/{merged}", "refs/heads/constatar/solve"]
    assert clean(shop, "--dry-run")["removed"] == clean(shop)["removed"] == gone
    assert clean(shop)["removed"] == []
    shop.repo.git("branch", "-D", "constatar/more")
    assert [e.split("/")[2] for e in clean(shop, "--seals")["removed"]] == ["runs"]
    shop.repo.git("gc", "--quiet", "--prune=now")
    assert shop.repo.git("cat-file", "-t", unmerged) == "commit"
    assert shop.audit()["commits"] == "pass"
