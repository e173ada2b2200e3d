import { query, session } from "./api.js";
import { h, patch } from "./dom.js";
import { empty, refresh } from "./parts.js";
import { deadPage } from "./pages/dead.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { searchPage } from "./pages/search.js";
import { signInPage } from "./pages/sign-in.js";
import { taskPage } from "./pages/task.js";
import { tasksPage } from "./pages/tasks.js";

const interval = 2000;
const main = document.querySelector("main");
const [live, search, theme, signOut] = ["live", "search", "theme", "sign-out"].map((id) => document.getElementById(id));
const jobPages = new Map([["", jobPage], ["dead", deadPage], ["tasks", tasksPage], ["task", taskPage]]);
const back = () => h("a", { href: "#/" }, "Back to the jobs");

// A visit is one stay at an address. A page is a function from a visit to a title and content, called at each refresh.
class Visit {
  #kept = new Map();
  drawn; // the title of what is on the screen

  constructor(hash) {
    const url = new URL(hash.replace(/^#?\/*/, "/"), location.origin);
    this.path = url.pathname.split("/").slice(1);
    this.params = Object.fromEntries(url.searchParams);
  }

  get job() {
    return decodeURIComponent(this.path[1]);
  }

  async page() {
    const [section, job, page = ""] = this.path;
    if (section === "") return jobsPage(this);
    if (section === "search") return searchPage(this);
    if (section === "jobs" && job && jobPages.has(page)) return jobPages.get(page)(this);
    return { title: "Not found", content: empty("There is no such page", back()) };
  }

  // keep loads what is costly only when its version changes, or after an action.
  keep(name, version, load) {
    const kept = this.#kept.get(name);
    if (!kept || kept.version !== version) this.#kept.set(name, { version, value: load() });
    return this.#kept.get(name).value;
  }

  forget() {
    this.#kept.clear();
  }
}

let visit, timer;
let turns = 0;

async function draw() {
  clearTimeout(timer);
  const turn = ++turns;
  const began = performance.now();
  const page = await visit.page().catch((error) => turn === turns && failurePage(error));
  if (turn !== turns) return;

  const offline = page.error?.code === "offline";
  live.textContent = offline ? "Offline" : page.still ? "" : "Live";
  live.className = offline ? "dead" : "success";
  signOut.hidden = !session.token;
  if (page.error) visit.forget();
  // While afresh restarts, the last picture is more use than an error.
  if (!offline || !visit.drawn) show(page);
  // A slow answer earns the server a longer rest.
  if (!page.still && !document.hidden) timer = setTimeout(draw, interval + 4 * (performance.now() - began));
}

function show({ title, content }) {
  document.title = `${title} · afresh`;
  const fresh = h("main", {}, content);
  if (visit.drawn === title) {
    patch(main, fresh);
  } else {
    main.replaceChildren(...fresh.childNodes);
    scrollTo(0, 0);
    (main.querySelector("#token") ?? main).focus({ preventScroll: true });
  }
  main.removeAttribute("aria-busy");
  visit.drawn = title;
}

function failurePage(error) {
  if (error.code === "unauthorized") return signInPage();
  return { error, title: "Error", content: empty("This page cannot be shown", error.message, back()) };
}

function navigate() {
  document.querySelector("dialog")?.close();
  visit = new Visit(location.hash);
  main.setAttribute("aria-busy", "true");
  draw();
}

function setTheme(name) {
  document.documentElement.dataset.theme = name;
  theme.textContent = name === "dark" ? "Light" : "Dark";
  theme.setAttribute("aria-label", `Use the ${theme.textContent.toLowerCase()} theme`);
}

theme.onclick = () => {
  localStorage.setItem("theme", theme.textContent.toLowerCase());
  setTheme(localStorage.getItem("theme"));
};
signOut.onclick = () => {
  session.token = null;
  refresh();
};
search.onsubmit = (event) => {
  event.preventDefault();
  location.hash = `#/search${query({ key: search.elements.key.value })}`;
  search.reset();
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  search.elements.key.focus();
});
addEventListener("refresh", () => {
  visit.forget();
  draw();
});
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || draw());

setTheme(localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
navigate();
