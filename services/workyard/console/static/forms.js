// Selections, confirmations, and previews that follow a form as it is filled in.

import { parse, request } from "./requests.js";

const bulk = document.getElementById("bulk");

function selection() {
  if (bulk?.elements.all_matching?.checked) return "all matching items";
  const count = document.querySelectorAll("[name=item]:checked").length;
  return `${count} item${count === 1 ? "" : "s"}`;
}

document.addEventListener("change", ({ target }) => {
  const all = document.querySelector("[data-tick-all]");
  if (!all) return;
  const boxes = [...document.getElementsByName("item")];
  if (target === all) for (const box of boxes) box.checked = all.checked;
  all.checked = boxes.every((box) => box.checked);
  // Whoever changes the ticks means those items, and no longer all that match.
  if (target.closest("table") && bulk.elements.all_matching) bulk.elements.all_matching.checked = false;
  bulk.querySelector("output").value = `Selected: ${selection()}`;
});

const dialog = document.getElementById("confirm");

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-confirm]");
  if (!button) return;
  event.preventDefault();
  dialog.querySelector("p").textContent = button.dataset.confirm.replace("{selection}", selection());
  const yes = dialog.querySelector("[value=yes]");
  yes.textContent = button.textContent;
  yes.classList.toggle("danger", button.matches(".danger"));
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && button.form.requestSubmit(button);
  dialog.showModal();
});

function follow(form, preview) {
  const file = form.querySelector("[type=file]");
  let latest, timer;

  function complain(text) {
    preview.replaceChildren(Object.assign(document.createElement("p"), { className: "notice bad", textContent: text }));
  }

  async function send(button) {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    preview.ariaBusy = "false";
    if (file && !file.files.length) return preview.replaceChildren();
    if (file && file.files[0].size > file.dataset.mostBytes) {
      return complain("This file is too large for the console. Add it with: workyard items import");
    }
    preview.ariaBusy = "true";
    const body = new FormData(form, button);
    if (file) preview.replaceChildren(); // Its buttons were for the old choices.
    try {
      const page = await parse(await request(form.dataset.preview, { method: "POST", body, signal }));
      const answer = page.getElementById("preview");
      if (answer) preview.replaceChildren(...answer.childNodes);
      else complain(page.querySelector("[role=alert]").textContent);
    } catch {
      if (signal.aborted) return;
      complain(file ? "No answer came. Choose the file again: no row is added twice." : "No answer came.");
    }
    preview.ariaBusy = "false";
  }

  form.addEventListener("input", () => {
    clearTimeout(timer);
    if (file) preview.replaceChildren();
    timer = setTimeout(send, file ? 500 : 150);
  });
  if (file) {
    // Enter in a field would press the button that adds the items.
    form.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target.matches("input:not([type=file])")) event.preventDefault();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      send(event.submitter);
    });
  }
  send();
}

for (const form of document.querySelectorAll("[data-preview]")) {
  follow(form, document.getElementById("preview"));
}
