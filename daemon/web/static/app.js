// The status page: fetch the view that the address names, draw it, and keep it fresh.

import { actions, isUnlocked, lock } from "./actions.js";
import { Refusal, read } from "./api.js";
import { secondsBetween, setZone, stamp, zonePicker } from "./clock.js";
import { h, render } from "./dom.js";
import { counted, duration, sentence } from "./format.js";
import { liveMonitor } from "./live.js";
import { log } from "./log.js";
import { overview } from "./overview.js";
import { badge, banner, button, choices, note, title } from "./parts.js";
import { currentRoute, link } from "./routes.js";
import { sources } from "./sources.js";

const PAUSE = 2000; // milliseconds between an answer and the next request
const HIDDEN_PAUSE = 30_000; // the title of a hidden tab still counts the alarms
const TOAST_TIME = 8000;
const CLOCKS_AGREE = 3600; // seconds

function announce(message) {
  page.toast = { message, until: Date.now() + TOAST_TIME };
  refresh();
}

const VIEWS = {
  "": { name: "Overview", path: "monitors", draw: (data, fields) => overview(data, fields, page.daemon) },
  monitor: { path: "monitor", draw: (data) => liveMonitor(data, page.ui, actions(page.daemon, announce)) },
  sources: { name: "Sources", path: "sources", draw: (data) => sources(data, page.ui) },
  actions: { name: "Actions", path: "actions", draw: (data) => log(data, page.ui) },
};

const page = {
  daemon: null,
  view: null,
  fields: {},
  key: null,
  data: null,
  refusal: null,
  lost: false,
  ui: null,
  toast: null,
};
let timer;
let latestRequest = 0;

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const { view: name, fields } = currentRoute();
  const view = Object.hasOwn(VIEWS, name) ? VIEWS[name] : VIEWS[""];
  const [daemon, data] = await Promise.allSettled([read("status"), read(view.path, fields)]);
  if (request !== latestRequest) return;
  timer = setTimeout(refresh, document.hidden ? HIDDEN_PAUSE : PAUSE);

  // The overview's filters change what it lists, but it stays the same view.
  const key = view.name ?? location.hash;
  if (key !== page.key) {
    Object.assign(page, { key, view, data: null, ui: choices(draw) });
    scrollTo(0, 0);
  }
  page.refusal = data.reason instanceof Refusal && data.reason.status !== 503 ? data.reason.message : null;
  page.lost = !daemon.value || (!data.value && !page.refusal);
  if (!page.lost) Object.assign(page, { daemon: daemon.value, data: data.value, fields });
  draw();
}

/** A view that cannot be drawn must not leave its last picture standing as if it were live. */
function draw() {
  try {
    drawPage();
  } catch (error) {
    render(document.getElementById("app"), topBar(), h("main", banner("alarm", `This view cannot be drawn: ${error}`)));
    throw error;
  }
}

function drawPage() {
  const { daemon, view, data, lost } = page;
  setZone(localStorage.getItem("zone") ?? daemon?.timezone ?? undefined);
  document.title = [
    lost && "NO CONTACT",
    daemon?.alarms > 0 && counted(daemon.alarms, "alarm"),
    view.name ?? (data && title(data)),
    "plantwatch",
  ]
    .filter(Boolean)
    .join(" · ");
  render(
    document.getElementById("app"),
    topBar(),
    lost && h("div.lost-banner", lostBanner()),
    h(
      "main",
      { class: lost && "lost", "data-key": page.key },
      h("div.stack", daemon && daemonBanners(daemon)),
      page.refusal
        ? [h("h1", "Nothing to show"), note(`${sentence(page.refusal)}.`)]
        : data && view.draw(data, page.fields),
    ),
    page.toast?.until > Date.now() && h("div.toast", { role: "status" }, page.toast.message),
  );
  // An input keeps what was typed, so going back or clearing the filters has to reset it.
  const search = document.querySelector("input[type=search]");
  if (search && search !== document.activeElement) search.value = page.fields.search ?? "";
}

function topBar() {
  const { daemon } = page;
  const tab = ([name, view]) =>
    view.name && h("a", { href: link(name), "aria-current": view === page.view && "page" }, view.name);
  const chooseZone = (name) => {
    localStorage.setItem("zone", name);
    draw();
  };
  const forget = () => {
    lock();
    draw();
  };
  return h(
    "header.top",
    h("a.brand", { href: link("") }, "plantwatch", daemon && daemon.name !== "plantwatch" && h("small", daemon.name)),
    h("nav", Object.entries(VIEWS).map(tab)),
    daemon?.alarms > 0 &&
      h("a.alarms", { href: link("", { state: "alarm" }) }, badge("alarm", counted(daemon.alarms, "alarm"))),
    h(
      "div.tools",
      daemon?.time &&
        h("span.plant-time", h("span.optional", "Latest row "), stamp(daemon.time), h("small", clockGap(daemon))),
      zonePicker(daemon?.timezone, chooseZone),
      isUnlocked() && button("Lock", forget, { title: "Forget the token" }),
    ),
  );
}

function clockGap({ time, now }) {
  const behind = secondsBetween(time, now);
  return (
    Math.abs(behind) > CLOCKS_AGREE && `${duration(Math.abs(behind))} ${behind > 0 ? "behind" : "ahead of"} the clock`
  );
}

function lostBanner() {
  const since = page.daemon ? `since ${stamp(page.daemon.now)}` : "yet";
  return banner(
    "alarm",
    h("strong", `No contact with plantwatch ${since}. `),
    "What this page shows is out of date. It keeps trying.",
  );
}

function daemonBanners({ problems, role }) {
  return [
    problems
      .slice(0, 5)
      .map(({ message, since, blocking }) =>
        banner(blocking ? "alarm" : "uncertain", h("strong", sentence(message)), h("small", `Since ${stamp(since)}`)),
      ),
    problems.length > 5 && note(h("a", { href: "readyz" }, `And ${counted(problems.length - 5, "more problem")}`)),
    role === "standby" &&
      banner("shelved", "This instance is standing by. The one that serves has the monitors on its own page."),
    role === "catching_up" &&
      banner("uncertain", "It is still working through history, so this is not the present, and actions have to wait."),
  ];
}

addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
