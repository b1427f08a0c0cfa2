// The Predict tab: wires the controls to the session, and paints what it sends back.
import { addData } from "./data.js";
import { finder } from "./finder.js";
import { Maps } from "./maps.js";
import { Parts } from "./parts.js";
import { Score } from "./score.js";
import { Session } from "./session.js";

const CAMERA = { open: "fit", pick: "fit", random: "fit", hit: "fit", miss: "fit", new: "fit", step: "follow", undo: "follow" };
const TYPING_PAUSE = 700; // milliseconds before an edited time is sent

export function start(element, server, arrive) {
  const root = element.querySelector(".predict");
  const one = (selector) => root.querySelector(selector);
  const field = (name) => one(`[name="${name}"]`);
  const pickers = [...root.querySelectorAll('[name="model"]')];
  const dark = () => document.body.classList.contains("dark");
  const parts = new Parts(root);
  const score = new Score(one(".score"));
  const maps = new Maps(root, dark, { click: place, cloud: (view) => session.call("cloud", { view }) });
  const session = new Session(server, { settings, paint, restore, say, busy: (is) => root.setAttribute("aria-busy", is) });
  let toastTimer, typingTimer;

  function settings() {
    const layers = Object.fromEntries(["tiles", "heat", "why", "alike"].map((name) => [name, field(name).checked]));
    return { models: pickers.map((picker) => picker.value), look: { ...layers, level: +field("level").value, dark: dark() } };
  }

  // After a failed turn, the pickers go back to naming what is on screen.
  function restore(city, models) {
    field("city").value = city;
    pickers.forEach((picker, side) => (picker.value = models[side]));
  }

  function say(text) {
    const toast = one(".toast");
    Object.assign(toast, { textContent: text, hidden: false });
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => (toast.hidden = true), 4000 + 30 * text.length);
  }

  function place(spot) {
    session.act({ kind: one('[name="mode"]:checked').value, spot });
  }

  async function paint(reply, action, models) {
    const layers = {};
    for (const [name, [, content]] of Object.entries(reply.parts)) {
      if (name.startsWith("map/")) layers[name] = JSON.parse(content);
      else parts.fill(name, content);
    }
    const { step, steps } = one(".who").dataset;
    Object.assign(field("step"), { hidden: !(steps > 1), max: (steps ?? 1) - 1 });
    if (!session.queued("step")) field("step").value = step ?? 0;
    one('[data-do="undo"]').disabled = !session.history.length;
    root.classList.toggle("is-simulated", Boolean(one("[data-simulated]")));
    score.count(reply, models, action.kind, (name) => pickers[0].querySelector(`[value="${name}"]`).textContent);

    const camera = action.kind === "refresh" ? null : (action.camera ?? CAMERA[action.kind] ?? "stay");
    await maps.show(`${reply.scene.city} ${reply.scene.edition}`, layers, reply.frame, camera);
    root.dispatchEvent(new CustomEvent("galm:painted", { bubbles: true, detail: { action, reply } }));
  }

  async function copyLink() {
    if (!session.reply?.link) return say("Your upload is private, so it has no link.");
    const url = new URL(`?${session.reply.link}`, location.href);
    history.replaceState(null, "", url);
    try {
      await navigator.clipboard.writeText(url.href);
      say("Link copied. It reopens this example.");
    } catch {
      prompt("Copy this link:", url.href);
    }
  }

  async function exportScene() {
    const reply = await session.call("export", { scene: session.scene, ...settings() });
    if (!reply) return;
    const href = URL.createObjectURL(new Blob([reply.geojson], { type: "application/geo+json" }));
    Object.assign(document.createElement("a"), { href, download: "prediction.geojson" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 10_000);
  }

  const commands = {
    undo: () => session.undo(),
    fit: () => maps.fit(),
    link: copyLink,
    export: exportScene,
    data: addData(one("dialog"), session, say),
  };
  const keyOf = (target) => +(target.closest("[data-key]")?.dataset.key ?? 0);

  root.addEventListener("click", ({ target }) => {
    const { act, show, do: command } = target.closest("button")?.dataset ?? {};
    if (act) session.act({ kind: act, key: keyOf(target) });
    if (show) maps.centre(show.split(",").map(Number));
    commands[command]?.();
  });

  root.addEventListener("input", ({ target }) => {
    const { name, value } = target;
    if (name === "step") session.act({ kind: "step", number: +value });
    else if (name === "city") session.act({ kind: "open", city: value });
    else if (name === "retime" || name === "at") {
      // Leaving the field sends at once, so that a time is never overtaken by the click that follows it.
      target.onblur = () => {
        clearTimeout(typingTimer);
        target.onblur = null;
        if (value) session.act({ kind: name, key: keyOf(target), time: value });
      };
      clearTimeout(typingTimer);
      typingTimer = setTimeout(target.onblur, TYPING_PAUSE);
    } else if (target.closest(".layers") || name === "model") {
      one(".level output").value = field("level").value;
      session.refresh();
    }
  });

  finder(one('[data-finder="users"]'), {
    search: (text) => session.call("search", { among: "users", text }),
    choose: ({ row }) => session.act({ kind: "pick", number: row }),
  });
  finder(one('[data-finder="places"]'), {
    search: (text) => session.call("search", { among: "places", text }),
    further: (text) => session.call("search", { among: "addresses", text }),
    choose: ({ spot }) => session.act({ kind: one('[name="mode"]:checked').value, spot, camera: "follow" }),
  });

  let wasDark = dark();
  new MutationObserver(() => {
    if (wasDark === dark()) return;
    wasDark = dark();
    maps.restyle();
    session.refresh();
  }).observe(document.body, { attributeFilter: ["class"] });

  const link = new URLSearchParams(location.search);
  ["left", "right"].forEach((side, index) => {
    if ([...pickers[index].options].some(({ value }) => value === link.get(side))) pickers[index].value = link.get(side);
  });
  session.act({ ...Object.fromEntries(link), kind: "open" });
  arrive(session.visitor);
  maps.ready.catch(() => say("The maps need WebGL, which this browser does not offer. Search and the lists still work."));
}
