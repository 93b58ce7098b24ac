// The dialog behind each action. It says what will happen, and asks for the token once in each tab.

import { Refusal, send } from "./api.js";
import { fromClock, HOUR, inZone, millis, onClock, stamp, zone } from "./clock.js";
import { h } from "./dom.js";
import { fullSentence, number, withUnit, words } from "./format.js";
import { banner, button, title } from "./parts.js";

const SHELF_TIMES = [
  ["1h", "1 hour"],
  ["8h", "8 hours"],
  ["24h", "1 day"],
  ["7d", "7 days"],
  ["30d", "30 days"],
];

export const isUnlocked = () => sessionStorage.getItem("token") != null;
export const lock = () => sessionStorage.removeItem("token");

const field = (label, input, hint) => h("label", h("span", label), input, hint && h("small", hint));
const input = (name, attributes) => h("input", { name, required: true, autocomplete: "off", ...attributes });
const span = (episode) => `from ${stamp(episode.start)} to ${episode.end ? stamp(episode.end) : "now"} (${zone})`;

function faultField(view, value, others = []) {
  const known = [...Object.keys(view.details.faults ?? {}), ...others];
  return [
    field(
      "Fault",
      input("fault", { list: "known-faults", maxlength: 80, value }),
      "Use the same name each time that it happens.",
    ),
    h(
      "datalist",
      { id: "known-faults" },
      known.map((name) => h("option", { value: name })),
    ),
  ];
}

function afterFit({ pinned, promotion, model }) {
  if (promotion === "manual") return "The new version waits for approval.";
  return pinned ? `Version ${model} stays, as it is pinned.` : "The new version takes over, unless it is refused.";
}

function timeField(label, name, time) {
  const value = onClock(time).slice(0, 19).replace(" ", "T");
  return field(`${label} (${zone})`, input(name, { type: "datetime-local", step: 1, value }));
}

/** What a label's dialog has to add where no fit can take over by itself, and so put the label into effect. */
function heldBack(view, meanwhile) {
  if (view.model == null || !(view.pinned || view.promotion === "manual")) return null;
  const manual = view.promotion === "manual";
  const until = manual ? "serves until a later one is approved" : "is pinned";
  return [
    banner("uncertain", h("strong", `Version ${view.model} ${until}. `), `It stays as it was fitted, so ${meanwhile}.`),
    !manual && h("label.check", h("input", { type: "checkbox", name: "unpin" }), "Unpin it, so that this takes effect"),
  ];
}

/** The actions, each of which takes a monitor's view. `done` is called with a sentence on what was done. */
export function actions(daemon, done) {
  const ask = (view, heading, text, fields, order) => open({ daemon, view, heading, text, fields, order, done });
  return {
    name: (view, episode) =>
      ask(
        view,
        "Name this episode",
        `The rows ${span(episode)} become an example of this fault.`,
        [
          faultField(
            view,
            [episode.label, episode.fault].find((name) => name && !["unknown", "normal"].includes(name)),
          ),
          heldBack(view, "it will not know the next episode from this example"),
        ],
        ({ fault }) => ({ action: "label", episode: episode.id, fault }),
      ),
    falseAlarm: (view, episode) =>
      ask(
        view,
        "Mark as a false alarm",
        `The rows ${span(episode)} are kept as normal, for the next version to learn from. To silence a real fault, shelve it instead.`,
        heldBack(view, "the same pattern can alarm again"),
        () => ({ action: "label", episode: episode.id, fault: "normal" }),
      ),
    nameStretch: (view) =>
      ask(
        view,
        "Label a stretch of time",
        "Teach it a fault that it missed, or write “normal” to vouch for normal operation.",
        [
          timeField("From", "start", millis(view.time) - HOUR),
          timeField("To", "end", view.time),
          faultField(view, "", ["normal"]),
          heldBack(view, "it will not learn from this stretch"),
        ],
        ({ start, end, fault }) => ({ action: "label", start: fromClock(start), end: fromClock(end), fault }),
      ),
    shelve: (view, { kind }) =>
      ask(
        view,
        "Shelve this alert",
        `No ${words(kind)} alert of this monitor pages anyone meanwhile. It learns nothing from that.`,
        [
          field("Reason", input("reason", { maxlength: 200 })),
          field(
            "For",
            h(
              "select",
              { name: "duration" },
              SHELF_TIMES.map(([value, text]) => h("option", { value, selected: value === "8h" }, text)),
            ),
          ),
        ],
        ({ reason, duration }) => ({ action: "shelve", kind, reason, duration }),
      ),
    unshelve: (view, { kind }) =>
      ask(view, "Unshelve", `Its ${words(kind)} alerts page people again.`, [], () => ({ action: "unshelve", kind })),
    exclude: (view, lab) =>
      ask(
        view,
        "Exclude this result",
        `Later versions leave out the result ${withUnit(number(lab.value), view.unit)}, sampled at ${stamp(lab.time)} (${zone}). Only the lab can send it again.`,
        heldBack(view, "it keeps what it has learned from this result"),
        () => ({ action: "exclude", time: lab.time }),
      ),
    retrain: (view) =>
      ask(view, "Retrain now", `It fits again on all its labels. ${afterFit(view)}`, [], () => ({ action: "retrain" })),
    rollBack: (view, { number: version }) =>
      ask(
        view,
        `Serve version ${version}`,
        "It replaces the serving version from the next row on.",
        h(
          "label.check",
          h("input", { type: "checkbox", name: "pin", checked: true }),
          "Pin it, so that no later fit replaces it",
        ),
        ({ pin }) => ({ action: "rollback", version, pin: Boolean(pin) }),
      ),
    approve: (view, version) =>
      ask(
        view,
        `Approve version ${version}`,
        `It serves from the next row on, and its record shows who approved it.${view.pinned ? " The pin moves to it." : ""}`,
        [],
        () => ({ action: "approve", version }),
      ),
    pin: (view) =>
      ask(
        view,
        `Pin version ${view.model}`,
        "No later fit replaces it until it is unpinned. If one has done so by the time that you confirm, nothing changes.",
        [],
        () => ({ action: "pin", version: view.model }),
      ),
    unpin: (view) =>
      ask(view, "Unpin", `It fits again. ${afterFit({ ...view, pinned: false })}`, [], () => ({ action: "unpin" })),
  };
}

const notUnpinned = (error) => ({
  done: `It was not unpinned: ${error instanceof Refusal ? error.message : "no answer came"}.`,
});

function open({ daemon, view, heading, text, fields, order, done }) {
  const token = input("token", { type: "password", value: sessionStorage.getItem("token") });
  const where = daemon.token_file
    ? ["On the daemon's machine, it is in the file ", h("code", daemon.token_file)]
    : "It is the setting http.token.";
  const tokenField = field("Token", token, where);
  tokenField.hidden = isUnlocked();
  const problem = h("p.problem", { role: "alert" });
  const confirm = h("button.primary", { type: "submit" }, heading);

  async function onsubmit(event) {
    event.preventDefault();
    const given = Object.fromEntries(new FormData(event.target));
    confirm.disabled = true;
    problem.textContent = "";
    try {
      const whose = { monitor: view.monitor, asset: view.asset, by: given.by.trim() || null };
      const answer = await send({ ...order(given), ...whose }, given.token.trim());
      sessionStorage.setItem("token", given.token.trim());
      sessionStorage.setItem("by", given.by);
      const unpinned =
        given.unpin && (await send({ action: "unpin", ...whose }, given.token.trim()).catch(notUnpinned));
      dialog.close();
      done(inZone([answer.done, unpinned?.done].filter(Boolean).join(" ")));
    } catch (error) {
      const isRefusal = error instanceof Refusal;
      problem.textContent = isRefusal
        ? fullSentence(inZone(error.message))
        : "No answer came. See under Actions whether it was done.";
      if (error.status === 401) {
        lock();
        tokenField.hidden = false;
        token.select();
      }
      confirm.disabled = false;
    }
  }

  const form = h(
    "form",
    { onsubmit },
    h("p.quiet", title(view)),
    h("h2", heading),
    h("p", text),
    fields,
    tokenField,
    field(
      "Your name (optional, for the log)",
      input("by", { required: false, maxlength: 80, value: sessionStorage.getItem("by") }),
    ),
    problem,
    h(
      "div.tools",
      button("Cancel", () => dialog.close()),
      confirm,
    ),
  );
  const dialog = h("dialog", { "aria-label": heading }, form);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
