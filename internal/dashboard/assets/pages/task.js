import { bulkButton, cancelButton, resolveButton } from "../actions.js";
import { api } from "../api.js";
import { h } from "../dom.js";
import { capital, clock, duration, indent, number, plural } from "../format.js";
import { ago, card, code, empty, link, notice, stateBadges } from "../parts.js";

const mostShown = 100000;

const reasons = { answered: " by the answer", exhausted: " at the end of the schedule", resolved: " by a resolve" };
const results = { pending: "still pending", unanswered: "no answer", permanent: "definite failure", contradicted: "contradicting resolve" };

export async function taskPage(visit) {
  const { key = "" } = visit.params;
  const job = await visit.keep("job", 0, () => api.job(visit.job));
  const task = await (job.ledger ? findTask(job, key) : visit.keep("task", 0, () => findDeadLetter(job, key)));
  const crumbs = [h("a", { class: "crumb", href: "#/" }, "Jobs"), h("a", { class: "crumb", href: link(job) }, job.name)];
  return {
    title: key || "Task",
    content: [
      h("div", { class: "heading" },
        h("div", {}, crumbs, h("h1", {}, h("span", { class: "key" }, key), task && stateBadges(task))),
        task && h("div", { class: "buttons" }, actions(job, task))),
      task ? body(task) : missing(job),
    ],
  };
}

export async function findTask(job, key) {
  try {
    return await api.task(job.name, key);
  } catch (error) {
    if (error.code !== "not_found") throw error;
  }
}

async function findDeadLetter(job, key) {
  const { tasks } = await api.tasks(job.name, { key, payloads: true, limit: 10000 });
  return tasks.find((task) => task.key === key);
}

function missing(job) {
  return job.ledger ? empty("No task has this key", "It was never added, or it finished long ago and has been forgotten.")
    : empty("No dead letter has this key", "This job has no ledger, so a task can be seen only while it is a dead letter.");
}

function actions(job, { key, state, verdict }) {
  const selection = { keys: [key] };
  const open = job.ledger && !verdict;
  return [
    state === "dead" && bulkButton("Replay", job, "replay", selection, "solid"),
    state === "waiting" && !job.ordered && bulkButton("Retry now", job, "retry", selection, "solid"),
    open && ["success", "failure"].map((outcome) => resolveButton(job, key, outcome)),
    state === "dead" ? bulkButton("Drop", job, "drop", selection) : open && cancelButton(job, key),
  ];
}

function body(task) {
  const attributes = Object.entries(task.attributes ?? {});
  return [
    h("div", {},
      task.state === "dead" && notice("dead", h("b", {}, "Why it died: "), task.error),
      task.awaiting_add && notice("held", "This key was resolved before it was added. Adding it will run only the callback.")),
    h("div", { class: "columns" },
      card("Timeline", null, timeline(task)),
      h("div", {},
        card("Details", null, terms([
          task.verdict && ["Verdict", task.reason ? `${capital(task.verdict)}, decided${reasons[task.reason]}` : capital(task.verdict)],
          task.added && ["Added", ago(task.added)],
          task.due && ["Due", ago(task.due)],
          task.expires && [task.state === "dead" ? "Broker deletes it" : "Expires", ago(task.expires)],
        ])),
        !task.awaiting_add && content("Payload", task.payload, task.payload_base64),
        (task.answer || task.answer_base64) && content(task.answer_truncated ? "Start of the answer" : "Answer", task.answer, task.answer_base64),
        attributes.length > 0 && card("Attributes", null, terms(attributes.map(([name, a]) => [name, code(a.value ?? `${a.value_base64} (base64)`)]))))),
  ];
}

const terms = (pairs) => h("dl", {}, pairs.filter(Boolean).map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]));

function content(title, text, base64) {
  const whole = base64 ?? text;
  const cut = whole.length > mostShown;
  const note = [base64 && "Not UTF-8, so in base64", cut && `The first ${number(mostShown)} characters`, !whole && "Empty"].filter(Boolean);
  return card(title, h("p", { class: "facts" }, note.map((fact) => h("span", {}, fact))),
    whole && h("pre", { tabindex: 0 }, cut ? whole.slice(0, mostShown) : indent(whole)));
}

function timeline(task) {
  const result = (line) => results[line.result] ?? line.result;
  const lines = [
    ...task.attempts.map((run) => ({ ...run, title: `Attempt ${run.number}: ${result(run)}` })),
    ...(task.callbacks ?? []).map((run) => ({ ...run, title: `Callback: ${result(run)}` })),
    ...(task.events ?? []).map((event) => ({ ...event, title: capital(result(event)) })),
  ].sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  // A long history keeps its first three lines and its latest.
  if (task.omitted) lines.splice(3, 0, { result: "gap", title: `${plural(task.omitted, "more line")}, not kept` });
  if (task.added && !task.awaiting_add) {
    const after = lines.findIndex((line) => !(Date.parse(line.time) < Date.parse(task.added)));
    lines.splice(after < 0 ? lines.length : after, 0, { result: "added", title: "Added", time: task.added });
  }
  if (task.state === "running") lines.push({ result: "running", title: "Running now" });
  else if (task.due) lines.push({ result: "next", title: [task.callback_pending ? "Callback due " : "Next attempt due ", ago(task.due)] });
  return h("ol", { class: "timeline" }, lines.map((line, i) => timelineItem(line, lines[i - 1])));
}

function timelineItem(line, before) {
  const waited = line.number && before?.time && (Date.parse(line.time) - Date.parse(before.time) - (before.duration_ms ?? 0)) / 1000;
  const note = line.error ?? line.answer ?? line.note;
  return h("li", { class: line.result },
    h("strong", {}, line.title),
    line.time && h("p", { class: "facts" },
      waited >= 0.1 && h("span", {}, `after ${duration(waited)}`),
      line.duration_ms !== undefined && h("span", {}, `took ${duration(line.duration_ms / 1000)}`),
      h("time", { datetime: line.time, title: line.time }, clock(line.time))),
    note && h("pre", {}, note));
}
