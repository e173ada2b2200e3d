import { h, svg } from "./dom.js";
import { capital, clock, duration, number } from "./format.js";

const sum = (values) => values.reduce((a, b) => a + b, 0);

// ceiling is a round number at or above n, whose half is whole.
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return [1, 2, 3, 4, 6, 8, 10].map((m) => m * power).find((top) => top >= n && top % 2 === 0);
}

// bars draws a chart of the API's, with its series stacked in the order of names.
function bars(chart, names, title, nothing) {
  const totals = chart.series[names[0]].map((_, i) => sum(names.map((name) => chart.series[name][i])));
  const top = ceiling(Math.max(...totals));
  const timeAt = (i) => clock(Date.parse(chart.start) + i * chart.step_seconds * 1000, chart.step_seconds < 60);
  const column = (_, i) => {
    const present = names.filter((name) => chart.series[name][i]);
    let y = 100;
    return svg("g", {},
      svg("title", {}, [`${timeAt(i)} to ${timeAt(i + 1)}`, ...present.map((name) => `${capital(name)}: ${number(chart.series[name][i])}`)].join("\n")),
      svg("rect", { class: "hover", x: i, y: 0, width: 1, height: 100 }),
      present.map((name) => {
        // A lone failure among thousands must still show.
        const height = Math.max((100 * chart.series[name][i]) / top, 1);
        return svg("rect", { class: name, x: i + 0.12, y: (y -= height), width: 0.76, height });
      }));
  };
  const legend = names.map((name) => [name, sum(chart.series[name])]).filter(([, total]) => total);
  return h("figure", { class: "chart" },
    h("figcaption", {}, h("strong", {}, title),
      legend.map(([name, total]) => h("span", { class: `legend ${name}` }, `${capital(name)} `, h("b", {}, number(total))))),
    h("div", { class: "y", "aria-hidden": "true" }, [top, top / 2, 0].map((n) => h("span", {}, legend.length > 0 && n.toLocaleString("en", { notation: "compact" })))),
    h("div", { class: "plot" },
      svg("svg", { viewBox: `0 0 ${totals.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" }, totals.map(column)),
      legend.length === 0 && h("p", {}, nothing)),
    h("div", { class: "x", "aria-hidden": "true" }, [0, totals.length / 2, totals.length].map((i) => h("span", {}, timeAt(i)))));
}

export function charts(job) {
  const { outcomes, due } = job.charts;
  const span = duration(outcomes.step_seconds * outcomes.series.success.length);
  const idle = job.kind === "external" ? "Another program works this job" : `No attempts by this process in the last ${span}`;
  return h("div", { class: "charts" },
    bars(outcomes, ["success", "pending", "postponed", "failed", "error"], "Attempts", idle),
    due ? bars(due, ["overdue", "due"], "Coming up", "Nothing is waiting")
      : h("p", { class: "no-chart" }, "A broker counts its waiting tasks, but cannot say when they are due."));
}
