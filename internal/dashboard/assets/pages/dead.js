import { bulkButton } from "../actions.js";
import { api } from "../api.js";
import { h } from "../dom.js";
import { duration, number, plural } from "../format.js";
import { ago, button, code, empty, filterForm, link, notice, refresh } from "../parts.js";
import { frame } from "./frame.js";

export async function deadPage(visit) {
  const { error } = visit.params;
  const job = await api.job(visit.job);
  const title = `Dead letters of ${job.name}`;
  if (job.error) return { title, content: frame(job, "dead") };
  const found = await visit.keep("groups", job.broker || job.counts.dead, () => api.errors(job.name, { error }));
  const selection = error ? { error } : { all: true };
  const scope = error ? "matching" : "all";
  return {
    title,
    content: frame(job, "dead",
      (found.tasks > 0 || error) && h("div", { class: "toolbar" },
        filterForm(job, "dead", visit.params, [["error", "Error contains"]]),
        found.tasks > 0 && h("div", { class: "buttons" },
          bulkButton(`Replay ${scope}`, job, "replay", selection, "solid"),
          bulkButton(`Drop ${scope}`, job, "drop", selection))),
      found.tasks > 0 ? h("ul", { class: "card groups" }, found.groups.map((group) => groupRow(job, group, error))) : none(error),
      found.other > 0 && notice("plain", `${plural(found.other, "more task")} died of rarer errors. Filter by text to find them.`),
      found.partial && notice("plain", `These groups count the first ${number(found.tasks)} dead letters. Replay and drop reach all that match.`),
      job.broker && brokerNote(job)),
  };
}

function groupRow(job, { cause, count, error, key, first, last }, filter) {
  const selection = { cause, error: filter };
  return h("li", { "data-id": cause },
    h("strong", {}, number(count)),
    h("div", {},
      h("a", { class: "key", href: link(job, "tasks", { state: "dead", ...selection }) }, error || cause),
      h("p", { class: "facts" },
        h("span", {}, "Latest: ", h("a", { href: link(job, "task", { key }) }, key), ", ", ago(last)),
        count > 1 && h("span", {}, "First: ", ago(first)))),
    h("div", { class: "buttons" }, bulkButton("Replay", job, "replay", selection), bulkButton("Drop", job, "drop", selection)));
}

function none(error) {
  if (error) return empty("No dead letter matches", ["None has ", code(error), " in its error."]);
  return empty("No dead letters", "A task that cannot go on without a person is kept here, with its history, until you replay or drop it.");
}

export function brokerNote(job) {
  const retention = job.dead_retention_seconds && `The broker deletes a dead letter after ${duration(job.dead_retention_seconds)}, unless a running worker renews it. `;
  return notice("plain", retention, "Reading a broker's dead letters costs requests, so this list does not update by itself. ", button("Read again", refresh, "quiet"));
}
