import { query } from "./api.js";
import { h } from "./dom.js";
import { capital, clock, duration, number, relative } from "./format.js";

export const link = (job, page = "", params = {}) => `#/jobs/${encodeURIComponent(job.name)}${page && `/${page}`}${query(params)}`;

// refresh redraws the page from fresh data.
export const refresh = () => dispatchEvent(new Event("refresh"));

export const button = (label, onclick, kind) => h("button", { type: "button", class: kind, "data-id": label, onclick }, label);
export const badge = (tone, label = capital(tone)) => h("span", { class: `badge ${tone}` }, label);
export const ago = (time) => h("time", { datetime: time, title: `${clock(time)} (${time})` }, relative(time));
export const notice = (tone, ...content) => h("p", { class: `notice ${tone}` }, content);
export const code = (text) => h("code", {}, text);

export const empty = (title, ...content) => h("div", { class: "empty" }, h("h2", {}, title), content.map((line) => h("p", {}, line)));

export const card = (title, aside, ...content) =>
  h("section", { class: "card" }, h("header", {}, h("h2", {}, title), aside), content);

// choices are links of which one is current: [label, href, current].
export const choices = (name, kind, items) =>
  h("nav", { class: kind, "aria-label": name }, items.map(([label, href, current]) => h("a", { href, "aria-current": current && "page" }, label)));

export function spanChoices(span, href) {
  return choices("Time span", "segments", ["5m", "1h", "24h"].map((each) => [each, href(each), each === span]));
}

export function stateBadges(task) {
  return [badge(task.state), task.callback_pending && badge("waiting", "Callback pending")];
}

export function health(job) {
  if (job.error) return badge("dead", "Unreachable");
  if (job.paused) return badge("held", "Paused");
  if (job.breaker_open) return badge("dead", "Breaker open");
  if (job.held_until) return badge("held", "Throttled");
  if (job.overdue_seconds >= 10) return badge("held", `${duration(job.overdue_seconds)} behind`);
  return badge("succeeded", "Active");
}

const kinds = { poll: "Poll", deliver: "Delivery", republish: "SNS republisher", external: "Worked by a Go program" };

export function settings(job) {
  const facts = [kinds[job.kind], job.queue, job.schedule && code(job.schedule), job.rate && `${Number(job.rate.toPrecision(3))}/s`];
  return h("p", { class: "facts" }, facts.filter(Boolean).map((fact) => h("span", {}, fact)));
}

// counts shows each state's count, as a link where those tasks can be listed.
export function counts(job) {
  const states = ["waiting", "running", "dead", ...(job.broker ? [] : ["succeeded", "failed", "cancelled"])];
  return h("div", { class: "counts" }, states.map((state) => {
    const n = job.counts[state];
    const href = state === "dead" ? link(job, "dead") : !job.broker && link(job, "tasks", { state });
    return h(href ? "a" : "div", { href, class: n ? state : "zero" }, h("span", {}, capital(state)), h("strong", {}, number(n)));
  }));
}

// filterForm reloads a job's page with its fields as parameters. Each field is [name, label].
export function filterForm(job, page, params, fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = link(job, page, { ...params, cursor: "", ...Object.fromEntries(new FormData(event.currentTarget)) });
  };
  return h("form", { class: "filters", onsubmit },
    fields.map(([name, label]) => h("input", { name, type: "search", value: params[name], placeholder: label, "aria-label": label, spellcheck: "false" })),
    h("button", {}, "Filter"));
}

export function taskTable(rows, first = "Key") {
  const headings = [first, "State", "Attempts", "Latest error", "Updated", "Due"];
  return h("table", { class: "tasks" },
    h("thead", {}, h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", {}, rows.map(({ job, task, label = task.key }) => h("tr", { "data-id": `${job.name}/${task.key}` },
      h("td", {}, h("a", { class: "key", href: link(job, "task", { key: task.key }) }, label)),
      h("td", {}, stateBadges(task)),
      h("td", { "data-label": "Attempts" }, task.attempts.at(-1)?.number ?? 0),
      h("td", { class: "error-text", title: task.error }, task.error),
      h("td", { "data-label": "Updated" }, task.updated && ago(task.updated)),
      h("td", { "data-label": "Due" }, task.due && ago(task.due))))));
}
