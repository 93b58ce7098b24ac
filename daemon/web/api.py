"""The JSON API behind the status page and the commands `label`, `models` and `rollback`."""

import threading
from typing import Any

from flask import Blueprint, Response, abort, g, request
from werkzeug.exceptions import HTTPException, NotFound

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.parsing.names import suggest
from plantwatch.daemon.engine.runner import MonitorRunner
from plantwatch.daemon.runtime.activity import Activity
from plantwatch.daemon.runtime.engines import Engines
from plantwatch.daemon.runtime.health import Health
from plantwatch.daemon.runtime.shared_engine import NotNow, SharedEngine
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.web.access import require_right_to_act
from plantwatch.daemon.web.action_requests import read_request
from plantwatch.daemon.web.rates import Rates
from plantwatch.daemon.web.views import live
from plantwatch.daemon.web.views.plain import to_json
from plantwatch.daemon.web.views.sources import sources_view

MOST_AT_ONCE = 8  # requests; each may have to wait for an engine
USUAL_LIMIT = 100  # monitors in one answer


def api(config: Config, engines: Engines, health: Health, activity: Activity, rates: Rates) -> Blueprint:
    routes = Blueprint("api", __name__, url_prefix="/api")
    seats = threading.BoundedSemaphore(MOST_AT_ONCE)

    @routes.before_request
    def take_seat() -> None:
        g.seated = seats.acquire(blocking=False)
        if not g.seated:
            raise NotNow("too many requests are waiting; try again shortly")

    @routes.teardown_request
    def leave_seat(_: BaseException | None) -> None:
        if g.pop("seated", False):
            seats.release()

    @routes.get("/status")
    def status() -> Response:
        return _json(live.daemon_view(config, engines, health, activity.started))

    @routes.get("/monitors")
    def monitors() -> Response:
        asked = request.args
        limit = asked.get("limit", str(USUAL_LIMIT))
        if not limit.isdecimal() or len(limit) > 9:
            raise UserError("limit must be a whole number")
        return _json(
            live.overview(
                config, engines, asked.get("monitor"), asked.get("state"), asked.get("search", ""), int(limit)
            )
        )

    @routes.get("/monitor")
    def monitor() -> Response:
        shared, runner = _find(config, engines, request.args.get("monitor", ""), request.args.get("asset"))
        with shared.view() as engine:
            return _json(live.monitor_view(engine, runner))

    @routes.get("/sources")
    def sources() -> Response:
        return _json({"sources": sources_view(config, engines, activity, rates)})

    @routes.get("/actions")
    def actions() -> Response:
        return _json({"actions": live.action_log(engines)})

    @routes.post("/actions")
    def act() -> Response:
        require_right_to_act(config)
        if not request.is_json:
            abort(415, "send the action with `Content-Type: application/json`")
        order = read_request(request.get_data())
        shared, runner = _find(config, engines, order.monitor, order.asset)
        with shared.view():
            action = order.to_action(runner, config, request.remote_addr or "")
        shared.act(action)
        return _json({"done": action.summary})

    @routes.app_errorhandler(UserError)
    def mistake(error: UserError) -> Response:
        return _json({"error": str(error)}, 503 if isinstance(error, NotNow) else 400)

    @routes.app_errorhandler(HTTPException)
    def refusal(error: HTTPException) -> Response:
        response = _json({"error": error.description}, error.code or 500)
        if error.code == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response

    return routes


def _find(config: Config, engines: Engines, monitor: str, asset: str | None) -> tuple[SharedEngine, MonitorRunner]:
    assets: list[str | None] = []
    for shared in engines:
        with shared.view() as engine:
            if runner := engine.runners.get((monitor, asset)):
                return shared, runner
            assets += [own for name, own in engine.runners if name == monitor]
    if monitor not in config.monitors:
        raise NotFound(f"there is no monitor {monitor!r}.{suggest(monitor, config.monitors)}")
    if not assets:
        why = "no row has reached it yet" if engines else "this instance is standing by"
        raise NotFound(f"{monitor!r} is not running here: {why}")
    if asset is None:
        raise NotFound(f"{monitor!r} runs once for each asset, so name one, such as {assets[0]!r}")
    raise NotFound(f"{monitor!r} has no asset {asset!r} here.{suggest(asset, filter(None, assets))}")


def _json(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, {"Cache-Control": "no-store"}, "application/json")
