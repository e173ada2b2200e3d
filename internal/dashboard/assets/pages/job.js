import { api } from "../api.js";
import { charts } from "../chart.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { card, code, counts, empty, link, spanChoices } from "../parts.js";
import { frame } from "./frame.js";

export async function jobPage(visit) {
  const { span = "5m" } = visit.params;
  const job = await api.job(visit.job, { charts: span });
  if (job.error) return { title: job.name, content: frame(job, "") };
  const unused = !job.broker && Object.values(job.counts).every((n) => n === 0);
  return {
    title: job.name,
    content: frame(job, "",
      h("div", { class: "card job" }, counts(job)),
      unused && empty("No tasks yet", "Add the first one:", code(`afresh add ${job.name} --key first '{"id": 1}'`)),
      !unused && card("Activity", spanChoices(span, (each) => link(job, "", { span: each })), charts(job)),
      !job.broker && job.counts.waiting > 0 && (await waitingCauses(visit, job))),
  };
}

// waitingCauses shows an outage before it has made any dead letters.
async function waitingCauses(visit, job) {
  const everyTenSeconds = Math.floor(Date.now() / 10000);
  const { groups, tasks, partial } = await visit.keep("causes", everyTenSeconds, () => api.errors(job.name, { state: "waiting", limit: 6, scan: 10000 }));
  return card("Why tasks are waiting", partial && h("span", { class: "facts" }, `The ${number(tasks)} that are due first`),
    h("ul", { class: "causes" }, groups.map((group) => h("li", { "data-id": group.cause },
      h("a", { class: group.error && "key", href: link(job, "tasks", { state: "waiting", cause: group.cause }) }, group.error || "Not tried yet, or still pending"),
      h("meter", { max: tasks, value: group.count, "aria-hidden": "true" }),
      h("b", {}, number(group.count))))));
}
