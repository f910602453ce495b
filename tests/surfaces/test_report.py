"""The web page that `certus report` writes, in a real browser."""

import shlex
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.deployments import POLICY, RECIPE, plain_app
from support.harness import BUG
from support.verdicts import false_refactor, hostile, true_fix

pytestmark = pytest.mark.any_runner


@pytest.fixture
def view(program, tmp_path):
    """Opens a repository's latest report. It must ask for nothing, and raise no dialog."""
    strays = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))

        def opened(repo, *args, **options):
            file = tmp_path / "report.html"
            assert repo.certus("report", "--output", file, *args).out == f"{file}\n"
            page = browser.new_page(**options)
            page.on(
                "request", lambda each: each.url[:5] in ("file:", "data:") or strays.append(each)
            )
            page.on("dialog", strays.append)
            page.on("console", strays.append)
            page.goto(file.as_uri())
            return page

        yield opened
    assert strays == []


@pytest.mark.thorough
def test_a_refutation_is_on_the_first_screen_of_a_phone_light_or_dark(repo, view):
    verdict = false_refactor(repo).only("refactor", "fix").verify().expect("refuted").json
    colours = set()
    for scheme in ("light", "dark"):
        page = view(repo, viewport={"width": 360, "height": 740}, color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert len(colours) == 2
    assert "Refuted" in page.inner_text("h1")
    assert verdict["differences"][0]["head"] in page.inner_text("header .head")
    box = page.locator("header .next").bounding_box()
    assert box["y"] + box["height"] < 740
    assert page.locator(".stages li").count() == 8
    correction = shlex.split(page.inner_text("#class .command"))[1:]
    corrected = repo.certus(*correction, "--json").json
    assert (corrected["class"], corrected["head"]) == ("D", verdict["head"])


def test_the_diff_marks_what_ran_and_what_survived(repo, view):
    fix = (
        "if cents > 10**6:\n        cents += 0\n    extra = cents % people if cents < 5000 else 0\n"
    )
    fix += "    return [cents // people + (seat < extra) for seat in range(people)]"
    repo.with_bills().fix(code=fix).commit("Fix the lost cent")
    verdict = repo.only("fix", "mutants-die").verify().expect("proved")
    page = view(repo)
    assert "cents % people" in "".join(page.locator("tr:has(td.reached)").all_inner_texts())
    assert page.locator("tr.survivor").count() == len(verdict.findings("survivor")) > 0
    assert "fails: AssertionError" in page.inner_text(".claim .test + .sides .base")
    assert page.locator(".claim svg .oracle").count() == 1


def test_an_unreached_statement_and_a_cut_edge_are_drawn(repo, view):
    caller = "from bills import split\n\n\ndef charge(cents):\n    return split(cents, 2)\n"
    repo.with_bills().commit("Charge", {"pay.py": caller, POLICY: "never: [pay.py]"})
    repo.edit("bills.py", BUG, f"if people == 0:\n        return []\n    {BUG}")
    repo.only("refactor").verify("--intent", "Tidy split").expect("inconclusive")
    page = view(repo)
    assert "return []" in page.inner_text("tr:has(td.unreached)")
    assert "pay.charge" in page.inner_text(".cuts")
    assert page.inner_text(".levels .chosen") == "function"


@pytest.mark.thorough
def test_a_claim_opens_by_keyboard(repo, view):
    true_fix(repo).only("fix", "boots").verify().expect("proved")
    page = view(repo)
    closed = page.locator("details.claim").last
    assert closed.get_attribute("open") is None
    for _ in range(40):
        page.keyboard.press("Tab")
        if closed.locator("summary:focus").count():
            page.keyboard.press("Enter")
            break
    assert closed.locator(".flow").is_visible()


def test_hostile_text_stays_text_even_without_its_commits(repo, view, tmp_path):
    run = hostile(repo).only("refactor", "files").verify().expect("refuted").json["run"]
    page = view(repo)
    assert page.locator("script, img, b:text-is('@octocat')").count() == 0
    assert "<script>alert(2)</script>" in page.inner_text("header .change")
    assert "::error::<b>@octocat" in page.inner_text("#diff")
    copy = shutil.copytree(repo.path / ".git/certus/runs" / run, tmp_path / "copy")
    assert "not here" in view(repo, copy, "--repo", tmp_path).inner_text("#diff")


@pytest.mark.served
@pytest.mark.thorough
def test_screenshots_stand_side_by_side(repo, view, full_isolation):
    recipe = 'participants: {web: {app: "web:app"}}\njourneys: {look: [{visit: /, see: Hello}]}'
    repo.commit("Start", {"web.py": plain_app('return "Hello"'), RECIPE: recipe})
    repo.edit("web.py", "Hello", "Bye").only("serves").verify().expect("refuted")
    base, head = view(repo).locator("#screenshots img").all()
    assert base.evaluate("each => each.naturalWidth") > 0
    assert base.bounding_box()["y"] == head.bounding_box()["y"]


def test_open_starts_the_users_browser(repo, tmp_path):
    false_refactor(repo).only("refactor").verify()
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    written = repo.certus("report", "--open", env={"BROWSER": f"{browser} %s"}).out.strip()
    assert (tmp_path / "opened").read_text().strip() == f"file://{written}"
    assert repo.certus("check").code == 0
