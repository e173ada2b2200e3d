import { api } from "../api.js";
import { h } from "../dom.js";
import { code, empty, link, notice, taskTable } from "../parts.js";
import { findTask } from "./task.js";

export async function searchPage(visit) {
  const { key = "" } = visit.params;
  const jobs = await api.jobs();
  // A pasted key often has a space at its end, but a real key may have one too.
  const find = async (job) => (await findTask(job, key)) ?? (key.trim() && key.trim() !== key ? findTask(job, key.trim()) : undefined);
  const results = await Promise.all(jobs.filter((job) => job.ledger).map((job) =>
    find(job).then((task) => ({ job, task, label: job.name }), (error) => ({ job, error }))));
  const found = results.filter(({ task }) => task);
  const failures = results.filter(({ error }) => error).map(({ error }) => notice("dead", error.message));
  if (found.length === 1 && failures.length === 0 && !visit.drawn) location.replace(link(found[0].job, "task", { key: found[0].task.key }));

  const unsearched = jobs.filter((job) => !job.ledger).map((job) => notice("plain",
    code(job.name), " has no ledger, so it was not searched. ", h("a", { href: link(job, "tasks", { state: "dead", key }) }, "Look among its dead letters")));
  return {
    title: "Search",
    still: true,
    content: [
      h("div", { class: "heading" }, h("div", {}, h("a", { class: "crumb", href: "#/" }, "Jobs"), h("h1", {}, h("span", { class: "key" }, key)))),
      failures,
      found.length > 0 ? h("div", { class: "card" }, taskTable(found, "Job"))
        : empty("No task has this key", "The search takes a whole key, in its own letter case. A job's Tasks page filters by part of one."),
      unsearched,
    ],
  };
}
