import { session } from "../api.js";
import { h } from "../dom.js";
import { code, notice, refresh } from "../parts.js";

export function signInPage() {
  const refused = session.token !== null;
  session.token = null;
  const onsubmit = (event) => {
    event.preventDefault();
    session.token = event.currentTarget.elements.token.value.trim();
    event.currentTarget.reset();
    refresh();
  };
  return {
    title: "Sign in",
    still: true,
    content: h("form", { class: "card sign-in", onsubmit },
      h("h1", {}, "Sign in"),
      h("label", { for: "token" }, "Enter the ", code("token"), " from this server's config. It is kept until you close the tab."),
      h("input", { id: "token", type: "password", autocomplete: "current-password", required: true }),
      h("button", { class: "solid" }, "Sign in"),
      h("div", { role: "alert" }, refused && notice("dead", "That token is not right."))),
  };
}
