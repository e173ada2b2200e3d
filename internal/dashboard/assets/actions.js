import { api } from "./api.js";
import { h } from "./dom.js";
import { capital, number, plural } from "./format.js";
import { button, notice, refresh } from "./parts.js";

let toastTimer;

function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 6000);
}

// ask opens a dialog. prepare returns its title and its button's label, or no label if there is nothing to do.
// run does the work, and returns what to say of it.
async function ask({ subject, effect, danger, prepare, run }) {
  const title = h("h2", { id: "dialog-title" }, "Counting…");
  const status = h("div", { role: "status" });
  const back = button("Go back", () => dialog.close());
  const fail = (error) => status.replaceChildren(notice("dead", error.message));
  const confirm = button("Confirm", async () => {
    confirm.disabled = back.disabled = true;
    await run(status).then((done) => (dialog.close(), toast(done)), fail);
    back.disabled = false;
    refresh();
  }, danger ? "danger solid" : "solid");
  confirm.disabled = true;

  const dialog = h("dialog", {
    "aria-labelledby": "dialog-title",
    onclose: () => dialog.remove(),
    oncancel: () => !back.disabled, // Escape closes it, except while it works
  }, title, subject && h("pre", {}, subject), h("p", {}, effect), status, h("footer", {}, back, confirm));
  document.body.append(dialog);
  dialog.showModal();
  try {
    const [question, label] = await prepare();
    title.textContent = question;
    confirm.textContent = label ?? "Confirm";
    confirm.disabled = !label;
  } catch (error) {
    title.textContent = "That did not work";
    fail(error);
  }
}

const bulk = {
  replay: { noun: "dead letter", done: "Replayed", effect: "Each runs again now, with its schedule restarted. The job's rate, breaker and pause still apply." },
  drop: { noun: "dead letter", done: "Dropped", effect: "A dropped task never runs again, and no callback is made. This cannot be undone.", danger: true },
  retry: { noun: "waiting task", done: "Released", effect: "Each runs now, before its wait is over. The job's rate, breaker and pause still apply." },
};

// bulkButton replays, drops or retries a selection, after a dry run has counted it.
export function bulkButton(label, job, action, selection, kind) {
  const { noun, done, effect, danger } = bulk[action];
  const subject = selection.keys?.join("\n") ?? selection.cause ?? (selection.error && `Errors that contain: ${selection.error}`);
  let total;
  return button(label, () => ask({
    subject, effect, danger,
    async prepare() {
      total = await api.act(job.name, action, { ...selection, dry_run: true });
      if (total === 0) return [`No ${noun} matches`];
      return [`${capital(action)} ${plural(total, noun)} of ${job.name}?`, `${capital(action)} ${number(total)}`];
    },
    async run(status) {
      const show = (count) => status.replaceChildren(h("progress", { max: total, value: count }), `${number(count)} of ${number(total)}`);
      return `${done} ${plural(await api.act(job.name, action, selection, show), noun)}`;
    },
  }), kind ?? (danger && "danger"));
}

export function cancelButton(job, key) {
  return button("Cancel task", () => ask({
    subject: key, danger: true,
    effect: "It never runs again, and no callback is made. This cannot be undone.",
    prepare: () => ["Cancel this task?", "Cancel task"],
    run: () => api.cancel(job.name, key).then(() => "Cancelled"),
  }), "danger");
}

export function resolveButton(job, key, outcome) {
  const label = `Resolve as ${outcome}`;
  return button(label, () => ask({
    subject: key, danger: outcome === "failure",
    effect: `The verdict is final. The job's ${outcome} callback, if it has one, runs now.`,
    prepare: () => [`${label}?`, label],
    run: () => api.resolve(job.name, key, outcome).then(() => `Resolved as ${outcome}`),
  }));
}

export function brakeButton(job) {
  const verb = job.paused || job.held_until || job.breaker_open ? "resume" : "pause";
  const onclick = () => api.brake(job.name, verb).then(() => toast(`${capital(verb)}d ${job.name}`), (error) => toast(error.message)).then(refresh);
  return h("button", { type: "button", class: verb === "resume" && "solid", onclick }, capital(verb));
}
