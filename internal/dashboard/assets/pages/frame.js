import { brakeButton } from "../actions.js";
import { h } from "../dom.js";
import { number, relative } from "../format.js";
import { choices, health, link, notice, settings } from "../parts.js";

// frame puts a job's heading, brakes and tabs around one of its pages.
export function frame(job, tab, ...content) {
  const dead = job.counts.dead > 0 && h("span", { class: "pill" }, number(job.counts.dead));
  const tabs = [["Overview", ""], [["Dead letters", dead], "dead"], ["Tasks", "tasks"]];
  return [
    h("div", { class: "heading" },
      h("div", {}, h("a", { class: "crumb", href: "#/" }, "Jobs"), h("h1", {}, job.name, health(job)), settings(job)),
      !job.error && brakeButton(job)),
    h("div", {}, brakeNotice(job)),
    choices("Pages of this job", "tabs", tabs.map(([label, page]) => [label, link(job, page), page === tab])),
    content,
  ];
}

function brakeNotice(job) {
  const unharmed = "Tasks wait, and use no steps of their schedule.";
  if (job.error) return notice("dead", job.error);
  if (job.paused) return notice("held", `This job is paused. ${unharmed}`);
  if (job.breaker_open) return notice("dead", `Too many attempts in a row failed, so the breaker is open. ${unharmed}`);
  return job.held_until && notice("held", `The other side asked for patience. Work goes on ${relative(job.held_until)}. ${unharmed}`);
}
