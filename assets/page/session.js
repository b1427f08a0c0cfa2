// Talks to the server one turn at a time. Every paint comes from the latest turn, so a late answer cannot overwrite a
// newer one, and each click builds on the one before it.
const MERGED = new Set(["refresh", "step"]); // of several in a row, only the last matters
const MAX_UNDO = 200;

export class Session {
  visitor = [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16).padStart(8, "0")).join("");
  scene = null;
  reply = null;
  history = [];
  #have = {};
  #queue = [];
  #awaited = new Set();
  #running = false;
  #painted = null;
  #models = null;

  constructor(server, page) {
    this.server = server;
    this.page = page;
  }

  // One request. A failure is said, and gives nothing.
  async call(name, fields, say = this.page.say) {
    const request = { visitor: this.visitor, city: this.scene?.city, ...fields };
    const reply = await this.server[name](fields.binary ? { binary: true, data: request } : request);
    if (reply && !reply.error) return reply;
    say(reply?.error ?? "The server did not answer. Your drawing is kept: try again.");
  }

  act(action) {
    if (MERGED.has(action.kind) && this.#queue.at(-1)?.kind === action.kind) this.#queue.pop();
    this.#queue.push(action);
    this.#run();
  }

  refresh() {
    if (!this.#queue.length) this.act({ kind: "refresh" });
  }

  undo() {
    this.act({ kind: "undo" });
  }

  queued(kind) {
    return this.#queue.some((action) => action.kind === kind);
  }

  async #run() {
    if (this.#running) return;
    this.#running = true;
    this.page.busy(true);
    try {
      while (this.#queue.length) await this.#turn(this.#queue.shift());
    } finally {
      this.#running = false;
    }
    await this.#painted; // slow models start only now, so that they do not hold up the paint
    if (this.#running) return;
    for (const job of this.reply?.waiting ?? []) this.#await(job);
    this.page.busy(this.#awaited.size > 0);
  }

  async #turn(action) {
    const undoing = action.kind === "undo";
    if (undoing && !this.history.length) return;
    const before = this.scene;
    const settings = this.page.settings();
    const turn = undoing ? { scene: this.history.at(-1), action: { kind: "refresh" } } : { scene: before, action };
    const reply = await this.call("turn", { ...turn, ...settings, have: this.#have });
    if (!reply) {
      if (this.reply) this.page.restore(this.scene.city, this.#models);
      return;
    }
    this.#models = settings.models;

    if (undoing) this.history.pop();
    else if (before?.city !== reply.scene.city || before.edition !== reply.scene.edition) this.history = [];
    else if (JSON.stringify(before) !== JSON.stringify(reply.scene)) this.history = [...this.history, before].slice(-MAX_UNDO);
    this.scene = reply.scene;
    this.reply = reply;
    for (const [name, [digest]] of Object.entries(reply.parts)) this.#have[name] = digest;
    if (reply.message) this.page.say(reply.message);
    this.#painted = this.page.paint(reply, action, settings.models);
  }

  async #await(job) {
    if (this.#awaited.has(job)) return;
    this.#awaited.add(job);
    const reply = await this.call("wait", { job });
    this.#awaited.delete(job);
    if (reply && this.reply.waiting.includes(job)) this.refresh();
    else if (!this.#running) this.page.busy(this.#awaited.size > 0);
  }
}
