import "./forms.js";
import "./keyboard.js";
import "./live.js";
import "./log.js";

// The server writes times in this zone.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `workyard_zone=${zone}; path=/; max-age=31536000; samesite=lax`;

for (const name of Intl.supportedValuesOf("timeZone")) {
  document.getElementById("zones")?.append(new Option(name));
}
// On a phone the pages are a strip that scrolls sideways.
const current = document.querySelector(".side [aria-current]");
current?.parentNode.scrollTo({ left: current.offsetLeft - innerWidth / 3 });
document.querySelector("[data-send-at-once]")?.submit();
