"""The page, in a real browser."""

import shlex
import time
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect, sync_playwright

from fleets import Sender, stay
from rffi.config.hub import HubConfig
from rffi.decisions.decision import Arrived
from rffi.events.schema import Mismatch
from rffi_hub.database import opening, storing
from rffi_hub.page.app import Status, serving
from services import fetch, free_port, health, tool, track_event

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "'\"></div><script>alert(2)</script>",
    '<a href="x">a</a>',
    "../a/b?c=d&e#f {{7*7}} %{x}",
    "w" * 200,
]
PAGES = ["/", "/visits", "/mismatches", "/receivers"]


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=flags)


def served(stack, database):
    engine, port = opening.connect(database), free_port()
    stack.callback(engine.dispose)
    opening.migrate(engine)
    fleet = storing.load(engine)
    stack.enter_context(serving(engine, Status(), HubConfig(listen=f"127.0.0.1:{port}")))

    def tell(name, *events, ago_s=0):
        fleet.take(Sender(name, str(time.time()))(*events, health(period_s=100)), time.time() - ago_s)
        storing.store(engine, fleet)

    return SimpleNamespace(port=port, url=f"http://127.0.0.1:{port}", tell=tell, stop=stack.close)


@pytest.fixture
def hub(tmp_path):
    with ExitStack() as stack:
        yield served(stack, str(tmp_path / "hub.sqlite"))


@pytest.fixture
def page(browser, hub):
    """As wide as a phone. It must raise no error, open no dialog and ask nobody else for anything."""
    page, faults = browser.new_page(viewport={"width": 375, "height": 700}, base_url=hub.url), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith((hub.url, "data:")) or faults.append(request.url))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert not faults


def test_an_empty_page_says_what_to_do_fills_by_itself_and_shows_a_dead_hub(page, hub):
    page.goto("/")
    expect(page.locator("main")).to_contain_text("rffi hub --config")
    hub.tell("roof", track_event(Arrived, "gate", time.time()))
    expect(page.locator("h1")).to_have_text("1 on the air")
    expect(page.locator("#timeline .ytick")).to_have_text("gate")
    page.route("**/*", lambda route: route.abort())
    expect(page.locator("#stale")).to_be_visible()


def test_the_chart_keeps_the_ids_of_long_names(page, hub):
    names = ["Fineoffset-WH51-3a01f2", "Fineoffset-WH51-3a01f7", "Acurite-Tower-7652"]
    hub.tell("roof", *(track_event(Arrived, name, time.time()) for name in names))
    page.goto("/")
    expect(ticks := page.locator("#timeline .ytick")).to_have_count(3)
    assert set(ticks.all_text_contents()) == {"Fineoff…H51-3a01f2", "Fineoff…H51-3a01f7", "Acurite-Tower-7652"}


def test_hostile_names_stay_text_and_fit_a_phone(page, hub):
    now_s, receiver = time.time(), HOSTILE[1]
    news = [track_event(Arrived, name, now_s) for name in [*HOSTILE, "unknown-1"]]
    hub.tell(receiver, *news, track_event(Mismatch, "unknown-1", now_s, claimed=HOSTILE[0]))
    for path in reversed(PAGES):
        page.goto(path)
        expect(page.locator("main")).to_contain_text(receiver)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.locator("main img, main script, main svg a").count() == 0
    assert {HOSTILE[2], "<img sr…=alert(1)>"} <= set(page.locator("#timeline .ytick").all_text_contents())
    page.get_by_role("link", name=HOSTILE[3]).click()
    expect(page.locator("h1")).to_have_text(HOSTILE[3])
    expect(page.locator("#signal .legendtext")).to_have_text(f"{receiver[:7]}…{receiver[-10:]}")
    page.goto("/emitter?name=stranger-1")
    command = shlex.split(page.locator("pre").inner_text())
    assert command[-7:] == [
        "enroll",
        "--config",
        f"/etc/rffi/{receiver}.toml",
        "--track",
        "unknown-1",
        "--name",
        "NAME",
    ]


def test_a_dead_receiver_is_shown_and_vouches_for_nobody(page, hub):
    hub.tell(
        "shed", *(track_event(Arrived, name, time.time() - 900, snr_db=30.0) for name in ("gate", "bell")), ago_s=900
    )
    hub.tell("roof", track_event(Arrived, "gate", time.time()))
    page.goto("/")
    expect(page.locator("main .alarm")).to_have_text("shed is down. It last reported 15 min ago.")
    expect(page.locator("h1")).to_have_text("1 on the air")
    expect(page.locator("tbody tr").first).to_contain_text("gate roof 20.0 dB")


def test_every_page_answers_on_each_database_and_older_visits_can_be_reached(database):
    with ExitStack() as stack:
        hub = served(stack, database)
        assert all("<main>" in fetch(hub.port, path) for path in PAGES)
        hub.tell("roof", *(event for k in range(201) for event in stay("gate", 10 * k + 1, 10 * k + 2)))
        paths = "/?q=GAT", "/emitter?name=gate&span=month", "/visits?emitter=gate&receiver=roof"
        assert all("<bdi>gate" in fetch(hub.port, path) for path in paths) and "roof" in fetch(hub.port, "/receivers")
        assert (
            "until=2.0" in fetch(hub.port, "/visits") and fetch(hub.port, "/visits?until=2.0").count("<bdi>gate") == 1
        )


@pytest.mark.parametrize(("options", "status"), [({"headers": {"Host": "other.test"}}, 400), ({"method": "POST"}, 405)])
def test_the_page_is_read_only_and_answers_to_its_own_names_alone(hub, options, status):
    with pytest.raises(HTTPError) as refused:
        build_opener(ProxyHandler({})).open(Request(hub.url, **options))
    assert refused.value.code == status
