import { Problem, request } from "../base/api.js";
import { el } from "../base/dom.js";
import { Form, field, submitButton } from "../base/form.js";
import { setPageName } from "../base/title.js";
import { isTokenLike, signIn, tokenWasRefused } from "../base/token.js";

const wrongToken = () =>
  new Problem(401, "", [{ field: "token", message: "The service refused this token." }]);

export function signInPage() {
  setPageName("Sign in");
  const form = new Form(
    { submit },
    el("h1", { tabindex: -1 }, "Sign in"),
    tokenWasRefused() && el("p.error", "The service refused the last token."),
    el(
      "p.muted",
      "Run ",
      el("code", "autopilot open"),
      " to sign in without typing, or paste the service's token.",
    ),
    field("token", "Token", {
      type: "password",
      required: true,
      autofocus: true,
      autocomplete: "current-password",
    }),
    field("remember", "Remember on this device", { type: "checkbox" }),
    submitButton("Sign in"),
  );
  return { node: el("div.scroller", el("div.sheet.narrow", el("div.card", form.node))) };
}

async function submit(values) {
  const bearer = values.token.trim();
  if (!isTokenLike(bearer)) throw wrongToken();
  try {
    await request("GET", "/sessions?limit=1", { bearer });
  } catch (problem) {
    throw problem.status === 401 ? wrongToken() : problem;
  }
  signIn(bearer, values.remember);
}
