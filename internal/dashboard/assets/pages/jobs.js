import { api } from "../api.js";
import { charts } from "../chart.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { code, counts, empty, health, link, notice, settings, spanChoices } from "../parts.js";

export async function jobsPage({ params: { span = "5m" } }) {
  const jobs = await api.jobs({ charts: span });
  const total = (state) => jobs.reduce((sum, job) => sum + job.counts[state], 0);
  const summary = [`${plural(total("waiting"), "task")} waiting`, total("dead") ? plural(total("dead"), "dead letter") : "No dead letters"];
  return {
    title: "Jobs",
    content: [
      h("div", { class: "heading" },
        h("div", {}, h("h1", {}, "Jobs"), h("p", { class: "facts" }, summary.map((fact) => h("span", {}, fact)))),
        spanChoices(span, (each) => `#/?span=${each}`)),
      jobs.length ? jobs.map(jobCard) : empty("No jobs yet", ["Add one to ", code("afresh.yaml"), " and restart."]),
    ],
  };
}

function jobCard(job) {
  return h("section", { class: "card job", "data-id": job.name },
    h("header", {}, h("h2", {}, h("a", { href: link(job) }, job.name), health(job)), settings(job)),
    job.error ? notice("dead", job.error) : [counts(job), charts(job)]);
}
