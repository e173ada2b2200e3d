import { bulkButton } from "../actions.js";
import { api } from "../api.js";
import { h } from "../dom.js";
import { capital, number } from "../format.js";
import { choices, code, empty, filterForm, link, notice, taskTable } from "../parts.js";
import { brokerNote } from "./dead.js";
import { frame } from "./frame.js";

const states = ["waiting", "running", "dead", "succeeded", "failed", "cancelled"];

export async function tasksPage(visit) {
  const job = await api.job(visit.job);
  const { state = job.broker ? "dead" : "waiting", error, cause, key, cursor } = visit.params;
  const params = { state, error, cause, key, cursor };
  const tabs = choices("State", "segments", states.map((each) => [capital(each), link(job, "tasks", { state: each, error, key }), each === state]));
  const page = (...content) => ({ title: `Tasks of ${job.name}`, content: frame(job, "tasks", content) });
  if (job.error) return page();
  if (job.broker && state !== "dead") return page(h("div", { class: "toolbar" }, tabs), cannotList(job, state));

  const load = () => api.tasks(job.name, { ...params, limit: job.broker ? 200 : 50, quick: true });
  const found = await (job.broker ? visit.keep("tasks", 0, load) : load());
  const filtered = error || cause || key;
  return page(
    h("div", { class: "toolbar" }, tabs, filterForm(job, "tasks", params, [["key", "Key contains"], ["error", "Error contains"]])),
    cause && notice("plain", "Only errors like ", code(cause), " ", h("a", { href: link(job, "tasks", { state }) }, "Show all")),
    found.tasks.length > 0
      ? h("div", { class: "card" }, taskTable(found.tasks.map((task) => ({ job, task }))))
      : found.cursor ? empty("No match so far", "There are more tasks to search. To find one by its whole key, use the search box above.")
      : empty(filtered ? `No ${state} task matches` : `No ${state} tasks`, "Tasks in other states are under the other tabs."),
    h("div", { class: "toolbar" },
      h("div", { class: "buttons" }, found.tasks.length > 0 && !key && actions(job, params)),
      h("div", { class: "buttons" },
        cursor && h("a", { class: "button", href: link(job, "tasks", { ...params, cursor: "" }) }, "First page"),
        found.cursor && h("a", { class: "button", href: link(job, "tasks", { ...params, cursor: found.cursor }) }, found.tasks.length > 0 ? "Next page" : "Search on"))),
    found.more && !found.cursor && notice("plain", `These are the first ${number(found.tasks.length)}. A broker has no pages: filter to see others.`),
    job.broker && brokerNote(job));
}

function actions(job, { state, error, cause }) {
  const [scope, selection] = error || cause ? ["all matching", { error, cause }] : ["all", { all: true }];
  if (state === "waiting") return bulkButton(`Retry ${scope} now`, job, "retry", selection);
  return state === "dead" && [bulkButton(`Replay ${scope}`, job, "replay", selection), bulkButton(`Drop ${scope}`, job, "drop", selection)];
}

function cannotList(job, state) {
  return empty(`A broker cannot list ${state} tasks`,
    job.ledger ? "It lists only dead letters. You can still find any task by its key, in the search box above."
      : ["It lists only dead letters. To find any task by its key, give the job a ", code("ledger"), " in the config."]);
}
