"""The notifier against the real Alertmanager, on loopback."""

import logging
import socket
import traceback
from contextlib import closing

import pytest

from plantwatch.connectors.alertmanager import Firing, Member, Notifier
from plantwatch.connectors.errors import UserError
from tests.support.alertmanager import Alertmanager
from tests.support.programs import wait_for

PUMP = Firing("a1", {"alertname": "PlantFault", "monitor": "pump", "asset": ""}, {"fault": "unknown"})
FAN = Firing("b2", {"alertname": "PlantFault", "monitor": 'Lüfter "7"\n'})


@pytest.fixture
def alertmanager(tmp_path):
    started = []

    def start(login=False):
        started.append(Alertmanager(tmp_path / str(len(started)), login))
        return started[-1]

    yield start
    for one in started:
        one.stop()


def test_every_member_hears_of_firing_renaming_and_resolving(alertmanager):
    members = alertmanager(), alertmanager()
    with closing(Notifier([members[0].url, members[1].url + "/api/v2/alerts/"])) as notifier:
        notifier.update([PUMP, FAN])
        for member in members:
            first = member.wait_for("a1", "b2")
            assert first["a1"]["labels"] == {"alertname": "PlantFault", "monitor": "pump"}
            assert first["b2"]["labels"] == FAN.labels

        notifier.update([Firing("a1", PUMP.labels, {"fault": "cavitation"})])
        for member in members:
            (alert,) = member.wait_for("a1").values()
            assert alert["annotations"]["fault"] == "cavitation"
            assert alert["startsAt"] == first["a1"]["startsAt"]
        assert [health.failures for health in notifier.health] == [0, 0]


def test_open_alerts_come_again_after_an_outage(alertmanager):
    member = alertmanager()
    with closing(Notifier([member.url], retry=0.05)) as notifier:
        notifier.update([PUMP])
        member.wait_for("a1")
        member.stop()
        notifier.update([PUMP, FAN])
        wait_for(lambda: notifier.health[0].failures >= 2)
        assert notifier.health[0].up is False
        member.start()
        member.wait_for("a1", "b2")
        wait_for(lambda: notifier.health[0].up)


def test_a_member_that_restarts_unnoticed_is_told_again(alertmanager):
    member = alertmanager()
    with closing(Notifier([member.url], resend=1)) as notifier:
        notifier.update([PUMP])
        member.wait_for("a1")
        member.stop()
        member.start()
        member.wait_for("a1")


def test_a_member_that_hangs_holds_up_nothing(alertmanager):
    member = alertmanager()
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        notifier = Notifier([f"http://127.0.0.1:{deaf.getsockname()[1]}", member.url], timeout=600)
        notifier.update([PUMP])
        member.wait_for("a1")
        notifier.update([])
        member.wait_for()
        notifier.close(patience=0.1)
        assert notifier.health[0].up is None


def test_closing_sends_the_last_change_and_leaves_open_alerts_open(alertmanager):
    member = alertmanager()
    notifier = Notifier([member.url])
    notifier.update([PUMP, FAN])
    member.wait_for("a1", "b2")
    notifier.update([FAN])
    notifier.close(patience=60)
    assert set(member.active()) == {"b2"}


def test_an_alert_that_returns_is_not_resolved_by_its_earlier_episode(alertmanager):
    member = alertmanager()
    with closing(Notifier([member.url])) as notifier:
        for firing in ([PUMP], [], [Firing("a2", PUMP.labels)]):
            notifier.update(firing)
            member.wait_for(*(alert.id for alert in firing))


def test_more_alerts_than_one_request_takes(alertmanager):
    member = alertmanager()
    many = [Firing(str(i), {"alertname": "PlantFault", "asset": str(i)}) for i in range(501)]
    with closing(Notifier([member.url])) as notifier:
        notifier.update(many)
        member.wait_for(*(alert.id for alert in many))


def test_credentials_are_used_and_never_shown(alertmanager, caplog):
    caplog.set_level(logging.DEBUG)
    member = alertmanager(login=True)
    urls = [f"http://plant:p%40ss%2Fword@{member.address}", f"http://plant:mistaken@{member.address}?token=hidden"]
    with closing(Notifier(urls)) as notifier:
        notifier.update([PUMP])
        member.wait_for("a1")
        wait_for(lambda: notifier.health[1].failures)
    assert "401" in notifier.health[1].error
    shown = caplog.text + repr(notifier.health)
    assert "takes no alerts" in shown
    assert not any(secret in shown for secret in ("p@ss", "p%40ss", "mistaken", "hidden"))


@pytest.mark.parametrize("form", ["plant:{}@127.0.0.1:9093", "http://plant:{}", "ftp://plant:{}@127.0.0.1"])
def test_a_wrong_url_is_refused_without_being_repeated(form):
    with pytest.raises(UserError, match="must look like") as caught:
        Member(form.format("hunter2"))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value, limit=0))
